"""Serves Rhea on the backend named in the environment; scripts/test provides one."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import openai
import pytest

# Lets the fixtures stop the server when the test run is terminated.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def runs_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="session")
def base_url(tmp_path_factory, runs_dir):
    if not all(os.environ.get(name) for name in ("RHEA_BIN", "API_BASE", "MODEL_NAME")):
        pytest.exit("RHEA_BIN, API_BASE and MODEL_NAME must be set; run scripts/test", 2)
    binary = Path(os.environ["RHEA_BIN"]).resolve()
    folder = tmp_path_factory.mktemp("server")
    # A file, unlike a pipe, never fills up and blocks the server.
    log = folder / "stderr.log"
    with log.open("wb") as stderr:
        server = subprocess.Popen(
            [binary, "serve", "--port", "0", "--api-runs-dir", runs_dir],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name != "SERVER_API_KEYS"},
            stderr=stderr,
        )
    try:
        deadline = time.monotonic() + 30
        while not (found := re.search(r"rhea: listening on (\S+)\n", log.read_text())):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"the server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield found[1]
    finally:
        server.kill()
        server.wait()
        print(log.read_text())


@pytest.fixture
def client(base_url):
    with openai.OpenAI(base_url=base_url, api_key="unused", max_retries=0, timeout=300) as client:
        yield client
