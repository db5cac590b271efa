"""The `rhea` program that was installed with this package."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def find() -> Path:
    """An installer puts it in a `bin` beside `lib/python3.x/site-packages`, or in a `--target`."""
    if given := os.environ.get("RHEA_BIN"):
        return Path(given).absolute()
    packages = Path(__file__).absolute().parent.parent
    for prefix in [packages, *packages.parents[2:3], Path(sys.prefix)]:
        if (program := prefix / "bin/rhea").is_file():
            return program
    raise FileNotFoundError("the rhea program is missing; install again, or set RHEA_BIN")


def become(command: str) -> NoReturn:
    os.execv(find(), ["rhea", command, *sys.argv[1:]])
