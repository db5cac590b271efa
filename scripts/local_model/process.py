"""Child processes that end with the script that started them."""

from __future__ import annotations

import signal
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A proxy named in the environment cannot reach this machine's loopback.
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    child = subprocess.Popen(command, **options)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(timeout=15)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def entry_point(main: Callable[[], int]) -> NoReturn:
    """Run `main`, turning a stop signal into an exit that unwinds `running` blocks."""

    def stop(number: int, _frame: object) -> None:
        # A second signal must not cut the clean-up short.
        for each in STOP_SIGNALS:
            signal.signal(each, lambda *_: None)
        sys.exit(128 + number)

    for each in STOP_SIGNALS:
        signal.signal(each, stop)
    status = main()
    # subprocess reports death by a signal as a negative number; shells add it to 128.
    sys.exit(status if status >= 0 else 128 - status)
