"""Inside the jail: starts the agent, prints a line when it is ready, then a line with its answer.

usage: python -m confined SOCKET WORKSPACE QUESTION [SERVER_COMMAND...]
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

from .bare import complete, solve

LISTENING = re.compile(r"(?:listening|running) on (http://[\d.]+:\d+)")


def pump(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def bridge(listener: socket.socket, relay_path: str) -> None:
    """The agents speak TCP, and only a Unix socket crosses the network namespace."""
    while True:
        agent, _ = listener.accept()
        agent.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        relay = socket.socket(socket.AF_UNIX)
        relay.connect(relay_path)
        for ends in ((agent, relay), (relay, agent)):
            threading.Thread(target=pump, args=ends, daemon=True).start()


def start(command: list[str], model_url: str) -> str:
    log = Path("server.log")
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            cwd=tempfile.mkdtemp(),
            env={**os.environ, "API_BASE": model_url},
            stdout=output,
            stderr=output,
        )
    while not (found := LISTENING.search(log.read_text(errors="replace"))):
        if server.poll() is not None:
            sys.exit(log.read_text(errors="replace"))
        time.sleep(0.02)
    return f"{found[1]}/v1"


def main() -> None:
    relay_path, workspace, question, *command = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=bridge, args=[listener, relay_path], daemon=True).start()
    model_url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    agent_url = start(command, model_url) if command else None
    os.chdir(workspace)
    print("ready", flush=True)
    try:
        if agent_url:
            messages = [{"role": "user", "content": question}]
            body = {"model": "RH", "messages": messages, "workspace-root": workspace}
            outcome = {"answer": complete(agent_url, body)["content"] or ""}
        else:
            outcome = {"answer": solve(question, model_url)}
    except (OSError, HTTPException) as error:
        detail = error.read().decode(errors="replace") if isinstance(error, HTTPError) else ""
        outcome = {"error": f"{error} {detail}".strip()}
    print(json.dumps(outcome), flush=True)


main()
