package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protowire"
)

// sink is an OTLP/HTTP backend that insists on gzip, and counts spans.
type sink struct {
	roots, spans atomic.Int64
}

// each visits the length-delimited fields of one number.
func each(message []byte, wanted protowire.Number, visit func([]byte)) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		check(protowire.ParseError(size))
		if number == wanted && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			visit(value)
		}
		message = message[size:]
	}
}

func (s *sink) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	const resourceSpans, scopeSpans, spansField, parentID = 1, 2, 2, 4
	var body bytes.Buffer
	var roots, spans int64

	plain, err := gzip.NewReader(request.Body)
	check(err)
	_, err = io.Copy(&body, plain)
	check(err)
	each(body.Bytes(), resourceSpans, func(resource []byte) {
		each(resource, scopeSpans, func(scope []byte) {
			each(scope, spansField, func(span []byte) {
				spans++
				roots++
				each(span, parentID, func(id []byte) { roots -= int64(min(len(id), 1)) })
			})
		})
	})
	s.spans.Add(spans)
	s.roots.Add(roots)
	reply.Header().Set("Content-Type", "application/x-protobuf")
}
