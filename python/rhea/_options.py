"""From keyword arguments to the settings and flags of the `rhea` program."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from ._built_in import AskUser, BuiltIn
from ._tools import FunctionTool, ToolBase

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]
AnyTool = str | BuiltIn | ToolBase | Callable[..., object]


class Options(TypedDict, total=False):
    """`None` is the same as leaving an option out."""

    api_key: str | None
    api_base: str | None
    model_name: str | None
    timeout_seconds: float | None
    max_input_tokens: int | None
    max_output_tokens: int | None
    max_retries: int | None
    temperature: float | None
    top_p: float | None
    presence_penalty: float | None
    compact_trigger_tokens: int | str | None
    recent_history_budget_tokens: int | None
    compact_summary_max_tokens: int | None
    max_llm_calls: int | None
    max_rounds: int | None
    max_runtime_seconds: float | None
    omit_generate_params: str | Sequence[str] | None
    extra_body: dict[str, Any] | None
    workspace_root: Location | None
    trace_dir: Location | None
    role_prompt: str | None
    role_prompt_files: Locations | None
    tools: Sequence[AnyTool] | None
    extra_tools: Sequence[AnyTool] | None
    require_env: bool
    profile: Location | None
    flags: Sequence[str] | None


SETTINGS = {
    "api_key": "API_KEY",
    "api_base": "API_BASE",
    "model_name": "MODEL_NAME",
    "timeout_seconds": "LLM_TIMEOUT_SECONDS",
    "max_input_tokens": "MAX_INPUT_TOKENS",
    "max_output_tokens": "LLM_MAX_OUTPUT_TOKENS",
    "max_retries": "LLM_MAX_RETRIES",
    "temperature": "TEMPERATURE",
    "top_p": "TOP_P",
    "presence_penalty": "PRESENCE_PENALTY",
    "compact_trigger_tokens": "AUTO_COMPACT_TRIGGER_TOKENS",
    "recent_history_budget_tokens": "RECENT_HISTORY_BUDGET_TOKENS",
    "compact_summary_max_tokens": "COMPACT_SUMMARY_MAX_TOKENS",
    "max_llm_calls": "MAX_LLM_CALL_PER_RUN",
    "max_rounds": "MAX_AGENT_ROUNDS",
    "max_runtime_seconds": "MAX_AGENT_RUNTIME_SECONDS",
}
FLAGS = {
    "workspace_root": "--workspace-root",
    "trace_dir": "--trace-dir",
    "role_prompt_files": "--role-prompt-file",
    "profile": "--profile",
    "omit_generate_params": "--omit-generate-param",
}


def listed(given: Locations | None) -> list[str]:
    if isinstance(given, str | os.PathLike):
        given = [given]
    return [os.path.expanduser(item) for item in given or []]


def order_for(options: Options) -> tuple[dict[str, Any], dict[str, ToolBase]]:
    """What the program is told, and the tools that stay in Python."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    is_exact = "tools" in given
    if is_exact and given.get("extra_tools"):
        raise ValueError("tools is the whole tool set, so it cannot be given with extra_tools")
    names, own = sort_tools(given["tools"] if is_exact else given.get("extra_tools", []))

    flags = [f"{flag}={it}" for name, flag in FLAGS.items() for it in listed(given.get(name))]
    flags += [f"{'--tool' if is_exact else '--extra-tool'}={name}" for name in names]
    if "extra_body" in given:
        flags.append(f"--llm-extra-body-json={json.dumps(given['extra_body'])}")
    settings = {setting: str(given[name]) for name, setting in SETTINGS.items() if name in given}
    # Otherwise the default limit on calls would end a longer run first.
    if "max_rounds" in given:
        settings.setdefault("MAX_LLM_CALL_PER_RUN", str(given["max_rounds"]))
    order = {
        "flags": flags + listed(given.get("flags")),
        "settings": settings,
        "instructions": given.get("role_prompt"),
        "tools": [
            {"name": it.name, "description": it.description, "parameters": it.parameters}
            for it in own.values()
        ],
        "only_named_tools": is_exact,
        "can_ask": AskUser.name in names or bool(sys.stdin and sys.stdin.isatty()),
        "prompt": None,
        "images": [],
    }
    return order, own


def sort_tools(tools: Sequence[AnyTool]) -> tuple[list[str], dict[str, ToolBase]]:
    names, own = [], {}
    for item in [tools] if isinstance(tools, str) else tools:
        made = item() if isinstance(item, type) and issubclass(item, BuiltIn | ToolBase) else item
        if isinstance(made, str | BuiltIn):
            names.append(made if isinstance(made, str) else made.name)
            continue
        custom = made if isinstance(made, ToolBase) else FunctionTool.of(made)
        if custom.name in own:
            raise ValueError(f"two tools are named {custom.name}")
        own[custom.name] = custom
    return names, own
