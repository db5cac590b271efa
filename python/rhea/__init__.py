"""A tool-using research agent. The work is done by the `rhea` program, which this package ships."""

from ._agent import Agent, available_tool_schemas, create_agent, run_agent
from ._built_in import (
    AskUser,
    Bash,
    Delegate,
    Edit,
    Glob,
    Grep,
    Read,
    ReadImage,
    ReadPDF,
    ScholarSearch,
    StrReplaceEditor,
    TerminalInterrupt,
    TerminalKill,
    TerminalRead,
    TerminalStart,
    TerminalWrite,
    WebFetch,
    WebSearch,
    Write,
)
from ._events import Event, LimitWarning, RunError
from ._options import Options
from ._tools import ToolBase, tool

__all__ = [
    "Agent",
    "AskUser",
    "Bash",
    "Delegate",
    "Edit",
    "Event",
    "Glob",
    "Grep",
    "LimitWarning",
    "Options",
    "Read",
    "ReadImage",
    "ReadPDF",
    "RunError",
    "ScholarSearch",
    "StrReplaceEditor",
    "TerminalInterrupt",
    "TerminalKill",
    "TerminalRead",
    "TerminalStart",
    "TerminalWrite",
    "ToolBase",
    "WebFetch",
    "WebSearch",
    "Write",
    "available_tool_schemas",
    "create_agent",
    "run_agent",
    "tool",
]

__version__: str


def __getattr__(name: str) -> str:
    # Reading the metadata takes longer than importing all the rest.
    if name == "__version__":
        from importlib.metadata import version

        return version("rhea-agent")
    raise AttributeError(f"module 'rhea' has no attribute {name!r}")
