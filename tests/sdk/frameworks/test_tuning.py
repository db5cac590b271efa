"""`rhea tune ralph` on the real deepagents package, with a scripted model and proposer."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stand_in import calling

PROFILE = """from deepagents import HarnessProfile, register_harness_profile


def register():
    register_harness_profile("openai:pupil", HarnessProfile({}))
"""
HINT = "Reply with digits alone."
PROPOSALS = [PROFILE.format("no_such_field=1"), PROFILE.format(f"system_prompt_suffix={HINT!r}")]
SUITE = """import os

import pytest
from deepagents import create_deep_agent
from langchain_openai import ChatOpenAI


@pytest.mark.parametrize("number", range(24))
def test_it_repeats_a_number(number):
    model = ChatOpenAI(model="pupil", base_url=os.environ["SUITE_URL"], api_key="none")
    said = create_deep_agent(model=model).invoke({"messages": [("user", str(number))]})
    assert said["messages"][-1].content == str(number)
"""


def reply_to(request):
    messages = request["messages"]
    if request["model"] == "pupil":
        return {"content": messages[-1]["content"] if HINT in str(messages[0]) else "Gladly."}
    asked, done = (sum(it["role"] == role for it in messages) for role in ("user", "tool"))
    if done < asked:
        text = PROPOSALS[asked - 1]
        return calling("Write", path="current/profile.txt", content=text, overwrite=True)
    return {"content": "It chats."}


class Models(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        choice = {"message": {"role": "assistant", **reply_to(request)}}
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


def test_a_harness_profile_is_tuned(tmp_path):
    profile, suite = tmp_path / "mine.py", tmp_path / "suite"
    profile.write_text(PROFILE.format(""))
    suite.mkdir()
    (suite / "test_numbers.py").write_text(SUITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), Models) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        flags = "--profile mine.py --evals-dir suite --ralph-model wise --repeats 1"
        reach = ["--allow-read", sys.prefix, "--allow-read", sys.base_prefix]
        reach += ["--pass-env", "SUITE_URL"]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        subprocess.run(
            [Path(os.environ["RHEA_BIN"]).resolve(), "tune", "ralph", *flags.split(), *reach],
            cwd=tmp_path,
            env={"PATH": path, "RALPH_BASE_URL": url, "SUITE_URL": url},
            check=True,
        )
        server.shutdown()
    assert profile.read_text() == PROPOSALS[1]
