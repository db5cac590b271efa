"""Folders that are built once and kept in the user's cache.

As a script, prints the path of a virtual environment holding the given requirement files.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from process import entry_point, say

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "rhea"


def cached(name: str, inputs: list[str], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills, building it again only when `inputs` change."""
    digest = hashlib.sha256("\0".join(inputs).encode()).hexdigest()[:12]
    folder = ROOT / f"{name}-{digest}"
    # A marker, not a rename: virtual and conda environments cannot be moved.
    complete = folder / ".complete"
    ROOT.mkdir(parents=True, exist_ok=True)
    with (ROOT / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another set-up that is using {ROOT}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            build(folder)
            complete.touch()
    return folder


def virtual_environment(requirements: list[Path]) -> Path:
    def build(folder: Path) -> None:
        say(f"Installing Python packages into {folder}")
        if subprocess.call([sys.executable, "-m", "venv", folder], stdout=sys.stderr):
            sys.exit("Python cannot make a virtual environment. On Debian, install python3-venv.")
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "--quiet"]
        pip += [f"--requirement={path}" for path in requirements]
        if subprocess.call(pip, stdout=sys.stderr):
            sys.exit("pip failed. Mend the fault above and run this again.")

    interpreter = [sys.version, os.path.realpath(sys.executable)]
    return cached("venv", interpreter + [path.read_text() for path in requirements], build)


def main() -> int:
    if sys.version_info < (3, 10):  # noqa: UP036 - python3 is whatever the user has
        sys.exit("Python 3.10 or later is needed.")
    print(virtual_environment([Path(argument) for argument in sys.argv[1:]]))
    return 0


if __name__ == "__main__":
    entry_point(main)
