"""Sets up the local model, and runs a command while a private Ollama serves it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError

from huggingface_hub import hf_hub_download

from cache import ROOT, cached
from conda_forge import installed
from convert import convert
from process import direct, entry_point, running, say

HERE = Path(__file__).parent
OLLAMA = "ollama 0.24.* cpu*"
REPOSITORY = "ibm-granite/granite-4.0-350m"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
MODEL = "granite-4.0-350m"
CONTEXT_TOKENS = 32768
START_SECONDS = 60


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def answers(address: str) -> bool:
    try:
        with direct.open(f"http://{address}/api/version", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def serving(ollama: Path, home: Path) -> Iterator[dict[str, str]]:
    """Serve the models under `home`, and yield the environment that reaches them."""
    # Built from nothing, so that the user's keys, OLLAMA_* settings and ~/.ollama stay out.
    environment = {
        "PATH": os.defpath,
        "HOME": str(home),
        "OLLAMA_HOST": free_address(),
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT_TOKENS),
        "OLLAMA_KEEP_ALIVE": "-1",
        "OLLAMA_NO_CLOUD": "1",
    }
    with (
        tempfile.TemporaryFile() as log,
        running(
            [str(ollama), "serve"],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        ) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not answers(environment["OLLAMA_HOST"]):
            if server.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                sys.exit(f"Ollama did not start:\n{log.read().decode(errors='replace')}")
            time.sleep(0.1)
        yield environment


def install_model(ollama: Path, home: Path) -> None:
    say(f"Downloading {REPOSITORY} (700 MB)")
    # One by one: snapshot_download's threads would hold up Ctrl-C and show no byte count.
    # The cache is outside `home`, so that a download outlives an interrupted conversion.
    paths = [hf_hub_download(REPOSITORY, name, cache_dir=ROOT / "hub") for name in FILES]
    say("Converting it to GGUF")
    convert(Path(paths[0]).parent, home / "model.gguf")
    shutil.copy(HERE / "Modelfile", home)
    say("Importing it into Ollama")
    with serving(ollama, home) as environment:
        created = subprocess.run(
            [ollama, "create", MODEL], cwd=home, env=environment, capture_output=True, text=True
        )
    if created.returncode:
        sys.exit(f"Ollama did not take the model:\n{created.stderr}")
    (home / "model.gguf").unlink()


def set_up() -> tuple[Path, Path]:
    try:
        ollama = installed(OLLAMA) / "bin/ollama"
        recipe = [REPOSITORY, *((HERE / name).read_text() for name in ("convert.py", "Modelfile"))]
        return ollama, cached("model", recipe, lambda home: install_model(ollama, home))
    except Exception as error:  # The download libraries share no error type.
        sys.exit(f"The local model could not be set up: {error}\nIt is safe to run this again.")


def load_model(address: str) -> None:
    """Load now, so that a lack of memory is reported here and not in the first task."""
    request = json.dumps({"model": MODEL}).encode()
    try:
        direct.open(f"http://{address}/api/generate", request, timeout=300).close()
    except OSError as error:
        detail = error.read().decode() if isinstance(error, HTTPError) else error
        sys.exit(f"Ollama could not load {MODEL}: {detail}")


def main() -> int:
    command = sys.argv[1:]
    if not shutil.which(command[0]):
        say(f"{command[0]}: command not found")
        return 127
    with serving(*set_up()) as ollama:
        address = ollama["OLLAMA_HOST"]
        load_model(address)
        say(f"Serving {MODEL} on http://{address}/v1")
        defaults = {
            "MAX_INPUT_TOKENS": str(CONTEXT_TOKENS),
            "LLM_MAX_OUTPUT_TOKENS": "2048",
            "PRESENCE_PENALTY": "0",
        }
        environment = {
            **os.environ,
            **{name: os.environ.get(name) or value for name, value in defaults.items()},
            "API_BASE": f"http://{address}/v1",
            "MODEL_NAME": MODEL,
            # Not empty, so that it also hides a real key in .env.
            "API_KEY": "no-key-for-the-local-model",
        }
        with running(command, env=environment) as child:
            return child.wait()


if __name__ == "__main__":
    entry_point(main)
