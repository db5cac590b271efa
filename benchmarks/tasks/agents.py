"""The two peers, and the jail in which each attempts a task."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from cache import ROOT, virtual_environment
from process import running
from tasks.relay import MAX_OUTPUT_TOKENS

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
BUBBLEWRAP = "bubblewrap 0.11.*"
MAX_ROUNDS = 12
START_SECONDS = 120

# Paths inside the jail. They are the same for every task, so the model can reuse its prompt cache.
WORKSPACE = "/srv/workspace"
TRACE = "/srv/trace"
RELAY = "/run/model.sock"
SERVE_FLAGS = ["--port", "0", "--api-runs-dir", f"{TRACE}/runs"]

SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys"]
PUBLIC_ETC = ["alternatives", "group", "hosts", "ld.so.cache", "localtime", "passwd", "ssl/certs"]


@dataclass(frozen=True)
class Agent:
    # Empty for the bare loop, which needs no server.
    command: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    # What it may read beyond the system, by its path inside the jail.
    mounts: dict[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    seconds: float
    answer: str = ""
    error: str | None = None


def research_harness() -> Agent:
    venv = virtual_environment([REPOSITORY / "benchmarks/requirements.txt"])
    # It downloads a tokenizer table on first use, which it cannot do in the jail.
    tables = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or ROOT / "tiktoken").absolute()
    fetch = [
        str(venv / "bin/python"),
        "-c",
        "import tiktoken; tiktoken.get_encoding('cl100k_base')",
    ]
    if subprocess.call(fetch, env={**os.environ, "TIKTOKEN_CACHE_DIR": str(tables)}):
        sys.exit("The cl100k_base table could not be fetched. Set TIKTOKEN_CACHE_DIR to a copy.")
    environment = {
        "TEMPERATURE": "0",
        "PRESENCE_PENALTY": "0",
        "TIKTOKEN_CACHE_DIR": "/opt/tiktoken",
        # It does not start without these.
        **dict.fromkeys(["SERPER_KEY", "JINA_KEY", "MINERU_TOKEN"], "unused"),
    }
    mounts = {str(venv): venv, "/opt/tiktoken": tables}
    return Agent([str(venv / "bin/rh-server"), *SERVE_FLAGS], environment, mounts)


def bubblewrap() -> Path:
    scripts = REPOSITORY / "scripts/local_model"
    python = virtual_environment([scripts / "requirements.txt"]) / "bin/python"
    prefix = subprocess.check_output([python, scripts / "conda_forge.py", BUBBLEWRAP], text=True)
    return Path(prefix.strip(), "bin/bwrap")


@dataclass(frozen=True)
class Jail:
    bwrap: Path
    agent: Agent
    seconds: int

    def command(self, workspace: Path, trace: Path, relay: Path) -> list[str]:
        command = [str(self.bwrap), "--unshare-all", "--unshare-user", "--die-with-parent"]
        command += ["--new-session", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"]
        command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/home/agent"]
        for path in [*SYSTEM, *(f"/etc/{name}" for name in PUBLIC_ETC), sys.base_prefix]:
            command += ["--ro-bind-try", path, path]
        if any(REPOSITORY.is_relative_to(path) for path in [*SYSTEM, sys.base_prefix]):
            command += ["--tmpfs", str(REPOSITORY)]
        mounts = {**self.agent.mounts, "/opt/confined": HERE / "confined", RELAY: relay}
        for inside, outside in mounts.items():
            command += ["--ro-bind", str(outside), inside]
        command += ["--bind", str(workspace), WORKSPACE, "--bind", str(trace), TRACE]
        command += ["--remount-ro", "/", "--chdir", TRACE]
        launch = "import sys; sys.path.append('/opt'); import confined.__main__"
        return [*command, os.path.realpath(sys.executable), "-c", launch, RELAY, WORKSPACE]

    def environment(self) -> dict[str, str]:
        return {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": "/home/agent",
            "LANG": "C.UTF-8",
            **{name: os.environ[name] for name in ("MODEL_NAME", "API_KEY", "MAX_INPUT_TOKENS")},
            "MAX_ROUNDS": str(MAX_ROUNDS),
            "MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS),
            "MAX_RUNTIME_SECONDS": str(self.seconds),
            **self.agent.environment,
        }

    def attempt(self, question: str, workspace: Path, trace: Path, relay: Path) -> Outcome:
        command = [*self.command(workspace, trace, relay), question, *self.agent.command]
        with (
            tempfile.TemporaryFile() as errors,
            running(
                command,
                env=self.environment(),
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as jail,
        ):
            if not line_from(jail, START_SECONDS):
                errors.seek(0)
                sys.exit(f"The agent did not start:\n{errors.read().decode(errors='replace')}")
            started = time.monotonic()
            line = line_from(jail, self.seconds)
            seconds = time.monotonic() - started
        if line:
            return Outcome(seconds, **json.loads(line))
        return Outcome(seconds, error="timed out" if line is None else "the agent died")


def line_from(child: subprocess.Popen[bytes], seconds: int) -> bytes | None:
    assert child.stdout
    return child.stdout.readline() if select.select([child.stdout], [], [], seconds)[0] else None
