"""The same backend as Sink, speaking OTLP/gRPC."""

import base64
import gzip
import struct
from email.message import Message

import h2.config
import h2.connection
import h2.events

from . import wire
from .sink import Sink


def retry_info(milliseconds):
    """The trailer by which a server asks for a delay."""
    delay = wire.message((1, milliseconds // 1000), (2, milliseconds % 1000 * 10**6))
    detail = wire.message((1, "type.googleapis.com/google.rpc.RetryInfo"),
                          (2, wire.message((1, delay))))
    return {"grpc-status-details-bin": base64.b64encode(wire.message((3, detail))).rstrip(b"=")}


class GrpcSink(Sink):
    ALPN = "h2"

    def converse(self, stream, peer):
        link = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        link.initiate_connection()
        calls = {}
        while data := stream.recv(65536):
            for event in link.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    calls[event.stream_id] = (dict(event.headers), bytearray())
                elif isinstance(event, h2.events.DataReceived):
                    calls[event.stream_id][1].extend(event.data)
                    link.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self._answer(link, event.stream_id, *calls.pop(event.stream_id))
            stream.sendall(link.data_to_send())

    def _answer(self, link, call, fields, frame):
        compressed, size = struct.unpack(">BI", frame[:5])
        if size != len(frame) - 5 or compressed != ("grpc-encoding" in fields):
            self.faults.append("a bad gRPC frame")
        headers = Message()
        for name, value in {**fields, "Content-Encoding": fields.get("grpc-encoding")}.items():
            headers[name] = value
        answer = self.record(fields[":path"], headers, bytes(frame[5:]))
        if answer.hold:
            answer.hold.wait()
        head = [(":status", str(answer.status)), ("content-type", "application/grpc")]
        trailers = [("grpc-status", str(answer.grpc)), *answer.headers.items()]
        if answer.status is None:
            link.reset_stream(call, 2)
        elif answer.status != 200 or answer.grpc:
            link.send_headers(call, head + (trailers if answer.grpc else []), end_stream=True)
        else:
            body = gzip.compress(answer.body) if compressed else answer.body
            link.send_headers(call, head)
            link.send_data(call, struct.pack(">BI", compressed, len(body)) + body)
            link.send_headers(call, trailers, end_stream=True)
