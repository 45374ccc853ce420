"""POSTs to the daemon. For a long history, http.client costs more than the daemon's own work."""

import functools
import http.client
import io
import re
from dataclasses import dataclass

_HEAD = re.compile(rb"HTTP/1\.1 (\d{3}) [^\r\n]*\r\n((?:[\w-]+: [^\r\n]*\r\n)*)\r\n")
_LENGTH = re.compile(rb"^Content-Length: (\d+)\r$", re.M)


@dataclass
class Reply:
    status: int
    text: str
    head: bytes  # its header lines

    @classmethod
    def read(cls, response):
        """From one of http.client's."""
        head = "".join(f"{name}: {value}\r\n" for name, value in response.getheaders())
        return cls(response.status, response.read().decode(), head.encode("latin-1"))

    @functools.cached_property
    def headers(self):
        return http.client.parse_headers(io.BytesIO(self.head))

    @property
    def outcome(self):
        """The status and the reply's first word, such as (200, "stored")."""
        return self.status, re.match(r"\w*", self.text)[0]


def _more(sock):
    if not (data := sock.recv(1 << 16)):
        raise http.client.RemoteDisconnected("closed before the reply's end")
    return data


def post(sock, path, body, headers):
    """One request and its reply. The socket stays open."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in {
        "Host": "127.0.0.1", "Content-Length": len(body), **headers}.items())
    try:
        sock.sendall(f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode("latin-1") + body)
    except ConnectionError:
        pass  # a refusal may come before the body's end
    data = _more(sock)
    while b"\r\n\r\n" not in data:
        data += _more(sock)
    head = _HEAD.match(data)
    assert head, data
    end = head.end() + int(_LENGTH.search(head[2])[1])
    while len(data) < end:
        data += _more(sock)
    assert len(data) == end, data
    return Reply(int(head[1]), data[head.end():].decode(), head[2])


class Link:
    """A connection that is kept for as long as the daemon allows. `connect` gives a socket."""

    def __init__(self, connect):
        self._connect, self._sock = connect, None

    def post(self, path, body, headers):
        self._sock = self._sock or self._connect()
        reply = post(self._sock, path, body, headers)
        if b"Connection: close" in reply.head:
            self.close()
        return reply

    def close(self):
        if self._sock:
            self._sock.close()
        self._sock = None
