"""Python's side of one run: the lines that the `rhea` program sends, and the replies to them."""

import inspect
import json
import sys
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from ._events import RunError
from ._tools import ToolBase

Message = dict[str, Any]


class Exchange:
    def __init__(self, tools: dict[str, ToolBase]) -> None:
        self.tools = tools
        self.context: dict[str, object] = {}
        self.last: Message = {}

    def read(self, line: bytes) -> Message:
        message: Message = json.loads(line)
        self.last = message
        if message["type"] == "invalid":
            raise ValueError(message["message"])
        if message["type"] == "started":
            workspace = Path(message["workspace"])
            self.context = {"workspace_root": workspace, "model_name": message["model"]}
        return message

    def conclude(self) -> None:
        if self.last.get("type") not in ("ready", "finished"):
            raise RunError("the rhea program ended before the run did")
        if self.last["type"] == "finished" and self.last["answer"] is None:
            raise RunError(self.last["error"] or "the run was cancelled", self.last["termination"])

    def answer(self, call: Message) -> bytes | Awaitable[bytes]:
        """Runs a tool. An async one is still to be awaited."""
        try:
            if "seconds_left" not in call:
                return result_line(ask(**call["arguments"]))
            context = self.context | {"runtime_deadline": time.time() + call["seconds_left"]}
            result = self.tools[call["name"]].call(call["arguments"], **context)
            if inspect.isawaitable(result):
                return awaited(result, call["seconds_left"])
            return result_line(result)
        except Exception as error:
            return failure_line(error)


async def awaited(result: Awaitable[object], seconds: float) -> bytes:
    import asyncio

    try:
        return result_line(await asyncio.wait_for(result, seconds))
    except Exception as error:
        return failure_line(error)


def ask(question: str, context: str) -> str:
    text = f"{context}\n? {question}".strip()
    harmless = "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)
    print(harmless, end="\nanswer> ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def line_of(message: Message) -> bytes:
    # A lone surrogate, as from a file name that is not UTF-8, is no JSON.
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"


def result_line(result: object) -> bytes:
    if not isinstance(result, str):
        result = json.dumps(result, ensure_ascii=False, default=str)
    return line_of({"text": result, "failed": False})


def failure_line(error: Exception) -> bytes:
    return line_of({"text": f"{type(error).__name__}: {error}", "failed": True})
