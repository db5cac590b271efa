"""What a run reports, and how its ending reaches the caller."""

import warnings
from typing import Literal, TypedDict


class Started(TypedDict):
    type: Literal["started"]
    run_id: str
    model: str
    workspace: str


class Thinking(TypedDict):
    type: Literal["thinking"]
    text: str


class Remark(TypedDict):
    type: Literal["remark"]
    text: str
    delegated: bool


class ToolCall(TypedDict):
    type: Literal["tool_call"]
    id: str
    name: str
    arguments: dict[str, object]
    delegated: bool


class ToolResult(TypedDict):
    type: Literal["tool_result"]
    id: str
    name: str
    text: str
    failed: bool
    seconds: float
    delegated: bool


class BackendFault(TypedDict):
    type: Literal["backend_fault"]
    error: str


class Compacted(TypedDict):
    type: Literal["compacted"]
    tokens_before: int
    tokens_after: int


class Finished(TypedDict):
    type: Literal["finished"]
    termination: str
    answer: str | None
    error: str | None
    turns: int
    seconds: float
    tokens: dict[Literal["input", "cached", "output"], int]
    cost: float | None
    warnings: list[str]


Event = Started | Thinking | Remark | ToolCall | ToolResult | BackendFault | Compacted | Finished


class RunError(RuntimeError):
    """The run gave no answer. `termination` names the ending, such as `backend_error`."""

    def __init__(self, reason: str, termination: str = "internal_error") -> None:
        super().__init__(reason)
        self.termination = termination


class LimitWarning(UserWarning):
    """A limit cut the run short, so its answer is the best that the model had by then."""


def answer_in(last: Event) -> str:
    if last["type"] != "finished" or last["answer"] is None:
        raise RunError("the run ended without an answer")
    if last["termination"] != "result":
        warnings.warn(f"the run ended at its {last['termination']}", LimitWarning, stacklevel=3)
    return last["answer"]
