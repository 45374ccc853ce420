// Command load plays both the CI system and the backend, on loopback. It prints its
// sink's port, and then answers each order on stdin with a result on stdout.
package main

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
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

// How long the sink must hear nothing before an unknown number of spans counts as complete.
const quiet = time.Second

type delivery struct {
	Event, Body string
}

type order struct {
	Port, Count, Connections int // Count is of pipelines
	System, Path, Secret     string
	Authority, Pipelines     string  // files; the second has lists of deliveries
	Reconnect                bool    // a full handshake for each delivery
	Rate                     float64 // pipelines a second; 0 is as fast as replies come
	SpansEach                int64   // 0 if not known yet
}

type result struct {
	Seconds   float64
	Spans     int64
	Latencies []float64 // of each delivery, from when it was due, and connected, to its 200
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

func (c *client) headers(event string, body []byte) string {
	if c.order.System == "gitlab" {
		return fmt.Sprintf("User-Agent: GitLab/19.2.0\r\nX-Gitlab-Event: %s\r\nX-Gitlab-Token: %s",
			event, c.order.Secret)
	}
	signature := hmac.New(sha256.New, []byte(c.order.Secret))
	signature.Write(body)
	return fmt.Sprintf("User-Agent: GitHub-Hookshot/0\r\nX-GitHub-Event: %s\r\n"+
		"X-Hub-Signature-256: sha256=%x", event, signature.Sum(nil))
}

func (c *client) post(event string, body []byte) {
	connection := "keep-alive"
	if c.order.Reconnect {
		connection = "close"
	}
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\n"+
		"Content-Type: application/json\r\n%s\r\nConnection: %s\r\nContent-Length: %d\r\n\r\n%s",
		c.order.Path, c.headers(event, body), connection, len(body), body)
	check(c.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := c.conn.Write(request)
	check(err)
	reply, err := http.ReadResponse(c.reader, nil)
	check(err)
	text, err := io.ReadAll(reply.Body)
	check(err)
	if reply.StatusCode >= http.StatusMultipleChoices {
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
	var pipelines [][]delivery
	check(json.Unmarshal(read(o.Pipelines), &pipelines))
	each := int64(len(pipelines[0]))
	latencies, start := make([]float64, int64(o.Count)*each), time.Now()
	var next atomic.Int64
	var clients sync.WaitGroup

	for range o.Connections {
		clients.Go(func() {
			c := client{order: o, config: config}
			defer c.close()
			for n := next.Add(1) - 1; n < int64(o.Count); n = next.Add(1) - 1 {
				number := fmt.Appendf(nil, "%08d", serial.Add(1))
				var late time.Duration // for want of a free connection
				if o.Rate > 0 {
					due := start.Add(time.Duration(float64(n) / o.Rate * 1e9))
					if late = time.Since(due); late < 0 || n < int64(o.Connections) {
						time.Sleep(-late)
						late = 0
					}
				}
				for i, hook := range pipelines[int(n)%len(pipelines)] {
					body := bytes.ReplaceAll([]byte(hook.Body), []byte(placeholder), number)
					if c.conn == nil {
						c.connect()
					}
					began := time.Now()
					c.post(hook.Event, body)
					latencies[n*each+int64(i)] = (time.Since(began) + late).Seconds()
					if o.Reconnect {
						c.close()
					}
				}
			}
		})
	}
	clients.Wait()
	return latencies
}

// run returns once every span of every pipeline has reached the sink.
func run(o *order, backend *sink) result {
	backend.roots.Store(0)
	backend.spans.Store(0)
	start := time.Now()
	latencies := send(o)
	deadline, count := time.Now().Add(2*time.Minute), int64(o.Count)
	for backend.roots.Load() < count || backend.spans.Load() < count*o.SpansEach {
		if time.Now().After(deadline) {
			log.Fatalf("only %d of %d pipelines were delivered", backend.roots.Load(), count)
		}
		time.Sleep(2 * time.Millisecond)
	}
	seconds := time.Since(start).Seconds()
	for seen := int64(0); o.SpansEach == 0 && seen != backend.spans.Load(); time.Sleep(quiet) {
		seen = backend.spans.Load()
	}
	return result{seconds, backend.spans.Load(), latencies}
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
