"""Tools that are written in Python. They run in your process, outside the sandbox."""

import inspect
import json
import time
from collections.abc import Callable
from typing import Any, TypeVar, overload

from ._signature import CONTEXT, Signature

Function = TypeVar("Function", bound=Callable[..., object])
MARK = "__rhea_tool__"


class ToolBase:
    """A tool with a schema of its own. Most are easier to write with `@tool`."""

    name: str = ""
    description: str = ""
    parameters: dict[str, Any] = {}  # noqa: RUF012 - a subclass or an instance replaces it

    def __init__(self, cfg: dict[str, Any] | None = None) -> None:
        self.cfg = cfg or {}

    def call(self, params: dict[str, Any], **context: Any) -> object:
        """`context` has `workspace_root`, `runtime_deadline` and `model_name`."""
        raise NotImplementedError

    def parse_json_args(self, params: str | dict[str, Any]) -> dict[str, Any]:
        arguments: dict[str, Any] = json.loads(params) if isinstance(params, str) else params
        if missing := [it for it in self.parameters.get("required", []) if it not in arguments]:
            raise ValueError(f"missing argument: {', '.join(missing)}")
        return arguments


class FunctionTool(ToolBase):
    def __init__(
        self,
        function: Callable[..., object],
        name: str | None,
        description: str | None,
        timeout_seconds: float | None,
    ) -> None:
        self.function, self.timeout_seconds = function, timeout_seconds
        self.name = name or function.__name__
        self.signature = Signature(function)
        self.parameters = self.signature.schema
        self.description = description or self.signature.summary
        if not self.description:
            raise ValueError(f"the tool {self.name} needs a docstring or a description")

    @classmethod
    def of(cls, function: object) -> "FunctionTool":
        if not callable(function) or not hasattr(function, MARK):
            raise ValueError(f"{function!r} is not a tool; decorate it with @tool")
        return cls(function, *getattr(function, MARK))

    def call(self, params: dict[str, Any], **context: Any) -> object:
        if self.timeout_seconds:
            own_deadline = time.time() + self.timeout_seconds
            context["runtime_deadline"] = min(context["runtime_deadline"], own_deadline)
        wanted = CONTEXT & inspect.signature(self.function).parameters.keys()
        return self.function(**self.signature.read(params), **{it: context[it] for it in wanted})


@overload
def tool(func: Function) -> Function: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, timeout_seconds: float | None = None
) -> Callable[[Function], Function]: ...
def tool(
    func: Function | None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    timeout_seconds: float | None = None,
) -> Function | Callable[[Function], Function]:
    """Make a function, plain or async, a tool. Its type hints and docstring become the schema.

    `timeout_seconds` brings forward the `runtime_deadline` that the function can ask for.
    """
    if timeout_seconds is not None and timeout_seconds <= 0:
        raise ValueError("timeout_seconds must be more than 0")

    def mark(function: Function) -> Function:
        setattr(function, MARK, (name, description, timeout_seconds))
        return function

    return mark if func is None else mark(func)
