"""Starts the binary named by RHEA_BIN; scripts/test provides it, a real model and Node."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import openai
import pytest
from stand_in import Model

BINARY = Path(os.environ.get("RHEA_BIN", "")).resolve()

# The real model may call any tool, so no outside service may be within its reach.
OFFLINE = {
    name: "http://127.0.0.1:9"
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
}
OFFLINE |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

# Lets the fixtures stop the server when the test run is terminated.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    if not BINARY.is_file():
        pytest.exit("RHEA_BIN must be set; run scripts/test", 2)

    @contextmanager
    def serve(runs_dir, *flags, **settings):
        folder = tmp_path_factory.mktemp("server")
        # A file, unlike a pipe, never fills up and blocks the server.
        log = folder / "stderr.log"
        with log.open("wb") as stderr:
            server = subprocess.Popen(
                [BINARY, "serve", "--port", "0", "--api-runs-dir", runs_dir, *flags],
                cwd=folder,
                env={**os.environ, **OFFLINE, "SERVER_API_KEYS": "", **settings},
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

    return serve


@pytest.fixture(scope="session")
def runs_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="session")
def client(serve, runs_dir):
    with (
        serve(runs_dir) as url,
        openai.OpenAI(base_url=url, api_key="unused", max_retries=0, timeout=300) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def scripted(serve, tmp_path_factory):
    """The URL of a server whose model is the stand-in."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        backend = {"API_BASE": f"http://127.0.0.1:{model.server_port}/v1", "MODEL_NAME": "scripted"}
        # Generated requests name folders, and none of this machine's may become a workspace.
        roots = ["--allow-workspace-root", tmp_path_factory.mktemp("roots")]
        with serve(tmp_path_factory.mktemp("scripted"), *roots, **backend) as url:
            yield url
        model.shutdown()
