// Command load plays both GitLab and the backend, on loopback. It prints its
// sink's port, and then answers each order on stdin with a result on stdout.
package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Each body has this in its ids, and gets a serial number in its place.
const placeholder = "77777777"

type order struct {
	Port, Count, Connections int
	Path, Secret             string
	Authority, Bodies        string  // files; one body on each line
	Reconnect                bool    // a full handshake for each event
	Rate                     float64 // events a second; 0 is as fast as replies come
	SpansEach                int64   // 0 if not known yet
}

type result struct {
	Seconds   float64
	Spans     int64
	Latencies []float64 // from when the request was due, and connected, to its 200
}

var serial atomic.Int64

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func read(path string) []byte {
	contents, err := os.ReadFile(path)
	check(err)
	return contents
}

// client is one connection at a time. Like GitLab, it resumes no TLS session.
type client struct {
	order  *order
	config *tls.Config
	conn   *tls.Conn
	reader *bufio.Reader
}

func (c *client) connect() {
	var err error
	c.conn, err = tls.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", c.order.Port), c.config)
	check(err)
	c.reader = bufio.NewReader(c.conn)
}

func (c *client) post(body []byte) {
	connection := "keep-alive"
	if c.order.Reconnect {
		connection = "close"
	}
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\n"+
		"Content-Type: application/json\r\nUser-Agent: GitLab/19.2.0\r\n"+
		"X-Gitlab-Event: Pipeline Hook\r\nX-Gitlab-Token: %s\r\nConnection: %s\r\n"+
		"Content-Length: %d\r\n\r\n%s", c.order.Path, c.order.Secret, connection, len(body), body)
	check(c.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := c.conn.Write(request)
	check(err)
	reply, err := http.ReadResponse(c.reader, nil)
	check(err)
	text, err := io.ReadAll(reply.Body)
	check(err)
	if reply.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", reply.Status, text)
	}
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func send(o *order) []float64 {
	config := &tls.Config{RootCAs: x509.NewCertPool(), DynamicRecordSizingDisabled: true,
		CurvePreferences: []tls.CurveID{tls.X25519}}
	config.RootCAs.AppendCertsFromPEM(read(o.Authority))
	bodies := bytes.Split(bytes.TrimSpace(read(o.Bodies)), []byte("\n"))
	latencies, start := make([]float64, o.Count), time.Now()
	var next atomic.Int64
	var clients sync.WaitGroup

	for range o.Connections {
		clients.Go(func() {
			c := client{order: o, config: config}
			defer c.close()
			for n := next.Add(1) - 1; n < int64(o.Count); n = next.Add(1) - 1 {
				body := bytes.ReplaceAll(bodies[int(n)%len(bodies)], []byte(placeholder),
					fmt.Appendf(nil, "%08d", serial.Add(1)))
				var late time.Duration // for want of a free connection
				if o.Rate > 0 {
					due := start.Add(time.Duration(float64(n) / o.Rate * 1e9))
					if late = time.Since(due); late < 0 || n < int64(o.Connections) {
						time.Sleep(-late)
						late = 0
					}
				}
				if c.conn == nil {
					c.connect()
				}
				began := time.Now()
				c.post(body)
				latencies[n] = (time.Since(began) + late).Seconds()
				if o.Reconnect {
					c.close()
				}
			}
		})
	}
	clients.Wait()
	return latencies
}

// run returns once every span of every event has reached the sink.
func run(o *order, backend *sink) result {
	backend.roots.Store(0)
	backend.spans.Store(0)
	start := time.Now()
	latencies := send(o)
	deadline, count := time.Now().Add(2*time.Minute), int64(o.Count)
	for backend.roots.Load() < count || backend.spans.Load() < count*o.SpansEach {
		if time.Now().After(deadline) {
			log.Fatalf("only %d of %d events were delivered", backend.roots.Load(), count)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return result{time.Since(start).Seconds(), backend.spans.Load(), latencies}
}

func main() {
	var backend sink
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { check(http.Serve(listener, &backend)) }()

	orders, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	check(results.Encode(listener.Addr().(*net.TCPAddr).Port))
	for orders.More() {
		var o order
		check(orders.Decode(&o))
		check(results.Encode(run(&o, &backend)))
	}
}
