"""A run that outlasts the SDK's timeout. The model is scripted, to fix the run's length."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openai
import pytest

TIMEOUT_SECONDS = 4
COMMAND = f"echo ran >> log; sleep {TIMEOUT_SECONDS + 2}"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = {
            "id": "c",
            "function": {"name": "Bash", "arguments": json.dumps({"command": COMMAND})},
        }
        last = request["messages"][-1]
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())


def ask_from_python(url, body):
    with openai.OpenAI(base_url=url, api_key="unused", timeout=TIMEOUT_SECONDS) as client:
        reply = client.chat.completions.create(model="RH", messages=[], extra_body=body)
    return reply.choices[0].message.content


def ask_from_node(url, body):
    program = Path(__file__).parent / "node/ask.mjs"
    return subprocess.check_output(
        ["node", program, url, str(TIMEOUT_SECONDS), json.dumps(body)], text=True
    )


@pytest.mark.parametrize("ask", [ask_from_python, ask_from_node])
def test_the_client_gets_the_answer_and_the_command_runs_once(ask, serve, tmp_path):
    workspace, runs = tmp_path / "workspace", tmp_path / "runs"
    workspace.mkdir()
    body = {"messages": [{"role": "user", "content": "Go."}], "workspace-root": str(workspace)}
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{model.server_port}/v1"
        with serve(runs, API_BASE=base, MODEL_NAME="scripted") as url:
            assert ask(url, body).strip() == "exit_code: 0"
        model.shutdown()
    assert (workspace / "log").read_text() == "ran\n"
    assert len(list(runs.glob("run_*"))) == 1
