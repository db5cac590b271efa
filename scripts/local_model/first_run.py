"""Starts Rhea on the local model, shows it one task, and leaves it serving."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
import threading
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError

from process import direct, entry_point, running, say

# Without the quoted path, a model this small invents one.
TASK = "What is the sample number in notes.txt?"
LISTENING = re.compile(rb"rhea: listening on (http://\S+)")


def wait_for_url(log: IO[bytes]) -> str | None:
    for line in log:
        os.write(sys.stderr.fileno(), line)
        if found := LISTENING.search(line):
            # A wildcard is an address to listen on, not one to call.
            return found[1].decode().replace("//0.0.0.0:", "//127.0.0.1:").replace("[::]", "[::1]")
    return None


def relay(log: IO[bytes]) -> None:
    for line in log:
        os.write(sys.stderr.fileno(), line)


def ask(url: str, workspace: Path) -> Any:
    body = {
        "model": "RH",
        "messages": [{"role": "user", "content": TASK}],
        "temperature": 0,
        "workspace-root": str(workspace),
    }
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("SERVER_API_KEYS", "").split(",")[0].strip():
        headers["Authorization"] = f"Bearer {key}"
    request = urllib.request.Request(f"{url}/chat/completions", json.dumps(body).encode(), headers)
    with direct.open(request, timeout=300) as response:
        return json.load(response)


def show_sample(url: str, rhea: str) -> None:
    # Random, so that the model can only know it by reading the file.
    number = str(10000 + secrets.randbelow(90000))
    with tempfile.TemporaryDirectory(prefix="rhea-sample-") as folder:
        Path(folder, "notes.txt").write_text(f"The sample number is {number}.\n")
        say(f"\nSample task: {TASK}")
        try:
            reply = ask(url, Path(folder))
        except (OSError, HTTPException) as error:
            detail = error.read().decode() if isinstance(error, HTTPError) else ""
            say(f"The sample task failed: {error} {detail}")
            return
    answer = reply["choices"][0]["message"]["content"] or ""
    say(f"Answer: {answer}")
    if number in answer:
        say(f"That is right: the file said {number}.")
    else:
        say(f"That is wrong: the file said {number}. A model this small often errs.")
    for warning in reply["rhea"].get("warnings", []):
        say(f"Warning: {warning}")
    say(f"See each step with: {shlex.join([rhea, 'trace', 'show', reply['rhea']['run_id']])}")


def show_next_steps(url: str) -> None:
    body = {"model": "RH", "messages": [{"role": "user", "content": "What is 12 times 12?"}]}
    say(f"""
Ask it something yourself:

  curl {url}/chat/completions -H 'Content-Type: application/json' \\
    -d '{json.dumps(body)}'

This model is only big enough to show that Rhea works. For real tasks, name a
stronger one in .env and run scripts/start again:

  API_BASE=<the URL of an OpenAI-compatible API, usually ending in /v1>
  MODEL_NAME=<a model that can call tools>
  API_KEY=<its key, if it needs one>

Serving on {url}. Press Ctrl-C to stop.""")


def main() -> int:
    rhea, *flags = sys.argv[1:]
    with running([rhea, "serve", *flags], stderr=subprocess.PIPE) as server:
        assert server.stderr
        if url := wait_for_url(server.stderr):
            threading.Thread(target=relay, args=[server.stderr]).start()
            show_sample(url, rhea)
            if server.poll() is None:
                show_next_steps(url)
        return server.wait()


if __name__ == "__main__":
    entry_point(main)
