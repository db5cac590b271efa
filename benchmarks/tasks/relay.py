"""The one way out of the jail: passes calls on to the model, and caps, counts and records them."""

import json
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

MAX_OUTPUT_TOKENS = 1024


@dataclass
class Call:
    request: dict[str, Any]
    reply: bytearray = field(default_factory=bytearray)

    def frames(self) -> list[Any]:
        frames = []
        for line in self.reply.splitlines():
            with suppress(ValueError):
                frames.append(json.loads(line.removeprefix(b"data: ")))
        return frames

    def tokens(self, kind: str) -> int:
        usages = [frame["usage"] for frame in self.frames() if frame.get("usage")]
        return int(usages[-1][kind]) if usages else 0


def capped(request: dict[str, Any]) -> dict[str, Any]:
    asked = request.get("max_tokens") or request.get("max_completion_tokens") or MAX_OUTPUT_TOKENS
    usage = {"stream_options": {"include_usage": True}} if request.get("stream") else {}
    return {**request, **usage, "max_tokens": min(asked, MAX_OUTPUT_TOKENS)}


@contextmanager
def relaying(path: Path, model_address: str) -> Iterator[list[Call]]:
    """Listen on the Unix socket at `path`, and yield the calls made so far."""
    calls: list[Call] = []
    upstreams: list[socket.socket] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path.startswith("/v1/models"):
                self.forward(None, bytearray())
            else:
                self.send_error(404)

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path == "/v1/chat/completions":
                call = Call(capped(json.loads(body)))
                calls.append(call)
                self.forward(json.dumps(call.request).encode(), call.reply)
            else:
                self.send_error(404)

        def forward(self, body: bytes | None, copy: bytearray) -> None:
            with suppress(OSError, HTTPException), closing(HTTPConnection(model_address)) as model:
                model.request(self.command, self.path, body, {"Content-Type": "application/json"})
                upstreams.append(model.sock)
                reply = model.getresponse()
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
                self.end_headers()
                while chunk := reply.read1():
                    copy.extend(chunk)
                    self.wfile.write(chunk)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield calls
        finally:
            server.shutdown()
            # Otherwise the model would go on with an abandoned call during the next task.
            for upstream in upstreams:
                with suppress(OSError):
                    upstream.shutdown(socket.SHUT_RDWR)
