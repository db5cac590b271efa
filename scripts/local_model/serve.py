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
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError

from huggingface_hub import hf_hub_download

from cache import ROOT, cached
from conda_forge import installed
from convert import convert
from process import direct, entry_point, running, say

HERE = Path(__file__).parent
OLLAMA = "ollama 0.24.* cpu*"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json"]
CONTEXT_TOKENS = 32768
START_SECONDS = 60


@dataclass(frozen=True)
class Model:
    repository: str
    weights: list[str]
    download_size: str
    modelfile: Path

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


MODELS = {
    "granite": Model(
        "ibm-granite/granite-4.0-350m", ["model.safetensors"], "700 MB", HERE / "granite.Modelfile"
    ),
    "smollm3": Model(
        "HuggingFaceTB/SmolLM3-3B",
        ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"],
        "6.2 GB",
        HERE / "smollm3.Modelfile",
    ),
}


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


def install_model(model: Model, ollama: Path, home: Path) -> None:
    say(f"Downloading {model.repository} ({model.download_size})")
    # One by one: snapshot_download's threads would hold up Ctrl-C and show no byte count.
    # The cache is outside `home`, so that a download outlives an interrupted conversion.
    paths = [
        hf_hub_download(model.repository, name, cache_dir=ROOT / "hub")
        for name in FILES + model.weights
    ]
    say("Converting it to GGUF")
    convert(Path(paths[0]).parent, home / "model.gguf")
    shutil.copy(model.modelfile, home / "Modelfile")
    say("Importing it into Ollama")
    with serving(ollama, home) as environment:
        created = subprocess.run(
            [ollama, "create", model.name],
            cwd=home,
            env=environment,
            capture_output=True,
            text=True,
        )
    if created.returncode:
        sys.exit(f"Ollama did not take the model:\n{created.stderr}")
    (home / "model.gguf").unlink()


def set_up(model: Model) -> tuple[Path, Path]:
    try:
        ollama = installed(OLLAMA) / "bin/ollama"
        recipe = [model.repository, (HERE / "convert.py").read_text(), model.modelfile.read_text()]
        return ollama, cached("model", recipe, lambda home: install_model(model, ollama, home))
    except Exception as error:  # The download libraries share no error type.
        sys.exit(f"The local model could not be set up: {error}\nIt is safe to run this again.")


def load_model(model: Model, address: str) -> None:
    """Load now, so that a lack of memory is reported here and not in the first task."""
    request = json.dumps({"model": model.name}).encode()
    try:
        direct.open(f"http://{address}/api/generate", request, timeout=300).close()
    except OSError as error:
        detail = error.read().decode() if isinstance(error, HTTPError) else error
        sys.exit(f"Ollama could not load {model.name}: {detail}")


def main() -> int:
    command = sys.argv[1:]
    model = MODELS["granite"]
    if command[0] == "--model":
        if len(command) < 3 or command[1] not in MODELS:
            say(f"usage: scripts/local-model [--model {'|'.join(MODELS)}] COMMAND [ARG...]")
            return 2
        model, command = MODELS[command[1]], command[2:]
    if not shutil.which(command[0]):
        say(f"{command[0]}: command not found")
        return 127
    with serving(*set_up(model)) as ollama:
        address = ollama["OLLAMA_HOST"]
        load_model(model, address)
        say(f"Serving {model.name} on http://{address}/v1")
        defaults = {
            "MAX_INPUT_TOKENS": str(CONTEXT_TOKENS),
            "LLM_MAX_OUTPUT_TOKENS": "2048",
            "PRESENCE_PENALTY": "0",
        }
        environment = {
            **os.environ,
            **{name: os.environ.get(name) or value for name, value in defaults.items()},
            "API_BASE": f"http://{address}/v1",
            "MODEL_NAME": model.name,
            # Not empty, so that it also hides a real key in .env.
            "API_KEY": "no-key-for-the-local-model",
        }
        with running(command, env=environment) as child:
            return child.wait()


if __name__ == "__main__":
    entry_point(main)
