"""Agents. Each run is one `rhea` process, so runs share nothing and may go on at the same time."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import AsyncGenerator, Awaitable, Generator, Sequence
from contextlib import aclosing, closing, suppress
from typing import TYPE_CHECKING, Any, cast

from . import _program
from ._events import Event, answer_in
from ._exchange import Exchange, Message, line_of
from ._options import AnyTool, Location, Locations, Options, listed, order_for

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Agent:
    """Made by `create_agent`. It keeps the environment and the working folder of that moment."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._order, self._tools = order_for(options)
        self._command = [str(_program.find()), "__host"]
        self._spawning: dict[str, Any] = {
            "cwd": os.getcwd(),
            "env": dict(os.environ),
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            # Ctrl-C is Python's to handle.
            "start_new_session": True,
        }

    def run(
        self, prompt: str, workspace_root: Location | None = None, images: Locations | None = None
    ) -> str:
        """Do one task and return the answer. A failed run raises `RunError`."""
        with closing(self.events(prompt, workspace_root, images)) as events:
            *_, last = events
        return answer_in(last)

    async def arun(
        self, prompt: str, workspace_root: Location | None = None, images: Locations | None = None
    ) -> str:
        """Like `run`. Cancelling the task cancels the run."""
        async with aclosing(self.aevents(prompt, workspace_root, images)) as events:
            *_, last = [event async for event in events]
        return answer_in(last)

    def events(
        self, prompt: str, workspace_root: Location | None = None, images: Locations | None = None
    ) -> Generator[Event, None, None]:
        """The run's steps as they happen. Closing the iterator cancels the run."""
        messages = self._messages(self._order_of(prompt, workspace_root, images))
        return cast("Generator[Event, None, None]", messages)

    async def aevents(
        self, prompt: str, workspace_root: Location | None = None, images: Locations | None = None
    ) -> AsyncGenerator[Event, None]:
        """Like `events`. Plain tools run in a thread, and async ones on the loop."""
        import asyncio  # It takes longer to import than all the rest.

        order, exchange = self._order_of(prompt, workspace_root, images), Exchange(self._tools)
        child = await asyncio.create_subprocess_exec(
            *self._command, limit=sys.maxsize, **self._spawning
        )
        assert child.stdin and child.stdout
        try:
            child.stdin.write(line_of(order))
            async for line in child.stdout:
                message = exchange.read(line)
                if message["type"] != "call":
                    yield cast("Event", message)
                    continue
                reply = await asyncio.to_thread(exchange.answer, message)
                child.stdin.write(reply if isinstance(reply, bytes) else await reply)
        finally:
            # An empty line cancels, also where a forked process holds the pipe open.
            await child.communicate(b"\n")
        exchange.conclude()

    def _order_of(self, prompt: str, root: Location | None, images: Locations | None) -> Message:
        if not isinstance(prompt, str):
            raise ValueError("the prompt must be a string")
        workspace = [f"--workspace-root={os.path.abspath(it)}" for it in listed(root)]
        flags, paths = self._order["flags"] + workspace, map(os.path.abspath, listed(images))
        return self._order | {"prompt": prompt, "flags": flags, "images": list(paths)}

    def _messages(self, order: Message) -> Generator[Message, None, None]:
        exchange, child = Exchange(self._tools), subprocess.Popen(self._command, **self._spawning)
        assert child.stdin and child.stdout
        write, flush = child.stdin.write, child.stdin.flush

        def send(line: bytes) -> None:
            # The run may have reached its time limit while a tool was at work.
            with suppress(BrokenPipeError):
                write(line)
                flush()

        try:
            send(line_of(order))
            for line in child.stdout:
                message = exchange.read(line)
                if message["type"] == "call":
                    reply = exchange.answer(message)
                    send(reply if isinstance(reply, bytes) else wait_for(reply))
                else:
                    yield message
        finally:
            child.communicate(b"\n")
        exchange.conclude()

    def _check(self) -> list[dict[str, Any]]:
        [ready] = self._messages(self._order)
        return ready["tools"] or []


def wait_for(result: Awaitable[bytes]) -> bytes:
    """In a thread, since this one may already have a loop, as a notebook's does."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    loop, pool = asyncio.new_event_loop(), ThreadPoolExecutor(1)
    task = asyncio.ensure_future(result, loop=loop)
    with closing(loop), pool:
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)


def create_agent(**options: Unpack[Options]) -> Agent:
    """Set up an agent. A bad option or setting raises `ValueError`.

    Options win over the environment, and that over `./.env`. With `require_env=False`, they are
    first checked by a run.
    """
    agent = Agent(**options)
    if options.get("require_env", True):
        agent._check()
    return agent


def run_agent(prompt: str, *, images: Locations | None = None, **options: Unpack[Options]) -> str:
    """Do one task with a new agent."""
    return Agent(**options).run(prompt, images=images)


def available_tool_schemas(tools: Sequence[AnyTool] | None = None) -> list[dict[str, Any]]:
    """The tools as a model is shown them. It needs no backend."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as empty:
        agent = Agent(
            api_base="http://localhost", model_name="none", tools=tools, workspace_root=empty
        )
        return agent._check()
