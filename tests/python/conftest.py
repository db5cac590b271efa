"""Tests the installed wheel; scripts/test builds it, and provides a real model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Model(BaseHTTPRequestHandler):
    """Takes its steps in order: an answer, a status, or a tool's name and arguments."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request | {"key": self.headers["authorization"]})
        step = self.server.steps.pop(0)
        message = {"content": step}
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            message = {"tool_calls": [{"id": f"c{len(self.server.steps)}", "function": function}]}
        self.send_response(step if isinstance(step, int) else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


class Backend(ThreadingHTTPServer):
    def script(self, *steps):
        self.steps, self.requests = list(steps), []

    def said(self, role):
        return [it["content"] for it in self.requests[-1]["messages"] if it["role"] == role]

    def tools(self):
        return {it["function"]["name"]: it["function"] for it in self.requests[-1].get("tools", [])}


@pytest.fixture(autouse=True)
def offline_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RHEA_BIN", raising=False)
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")


@pytest.fixture
def model(monkeypatch):
    with Backend(("127.0.0.1", 0), Model) as backend:
        threading.Thread(target=backend.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("API_BASE", f"http://127.0.0.1:{backend.server_port}/v1")
        monkeypatch.setenv("MODEL_NAME", "scripted")
        yield backend
        backend.shutdown()
