"""A peer in its jail, behind a URL that `rhea eval --url` can score."""

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tasks.agents import Jail
from tasks.relay import relaying


def attempt(jail: Jail, question: str, workspace: str | None) -> dict[str, Any]:
    """A chat completion. A peer that fails or times out has given no answer."""
    with tempfile.TemporaryDirectory() as scratch:
        relay, trace, empty = (Path(scratch, name) for name in ("model.sock", "trace", "empty"))
        trace.mkdir()
        empty.mkdir()
        with relaying(relay, urlsplit(os.environ["API_BASE"]).netloc) as calls:
            outcome = jail.attempt(question, Path(workspace or empty), trace, relay)
    kinds = ("prompt_tokens", "completion_tokens")
    usage = {kind: sum(call.tokens(kind) for call in calls) for kind in kinds}
    choice = {"message": {"content": outcome.answer}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": usage}


@contextmanager
def serving(jail: Jail, port: int) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = attempt(jail, request["messages"][-1]["content"], request.get("workspace-root"))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
