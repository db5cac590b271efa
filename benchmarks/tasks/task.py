"""A task as plain data, and the words in which kinds state their checks."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Check = dict[str, Any]
Value = str | int | float


@dataclass(frozen=True)
class Task:
    question: str
    # A file that starts with "#!" is made executable, unless a check asks for that.
    files: Mapping[str, str | bytes]
    # A file that no check names must stay as it was.
    checks: Sequence[Check]
    # A shell command that does the task. What it prints is its answer.
    solution: str
    modified_days_ago: Mapping[str, int] = field(default_factory=dict)


def says(value: Value, among: Iterable[Value] = ()) -> Check:
    """The answer names `value`, and none of the other candidates."""
    return lists([value], among)


def lists(values: Iterable[Value], among: Iterable[Value] = ()) -> Check:
    wanted = list(values)
    return {"check": "says", "values": wanted, "decoys": [v for v in among if v not in wanted]}


def works_out(value: float) -> Check:
    """The answer opens or ends with this number, so that it may show its working."""
    return {"check": "works_out", "value": value}


def equals(path: str, text: str) -> Check:
    """The same lines, apart from blank ones and trailing spaces."""
    return {"check": "equals", "path": path, "text": text}


def resembles(path: str, text: str) -> Check:
    """As `equals`, and also apart from quotes and from spaces within a line."""
    return {"check": "resembles", "path": path, "text": text}


def has_lines(path: str, text: str) -> Check:
    """As `resembles`, in any order."""
    return {"check": "has_lines", "path": path, "text": text}


def contains(path: str, values: Iterable[Value], lacks: Iterable[Value] = ()) -> Check:
    return {**lists(values, lacks), "check": "contains", "path": path}


def json_equals(path: str, value: object) -> Check:
    return {"check": "json_equals", "path": path, "value": value}


def archives(path: str, names: Iterable[str]) -> Check:
    """A zip or tar archive of exactly the files so named, in whatever folder."""
    return {"check": "archives", "path": path, "names": sorted(names)}


def absent(path: str) -> Check:
    return {"check": "absent", "path": path}


def optional(path: str) -> Check:
    """The file may stay or go."""
    return {"check": "optional", "path": path}


def folder(path: str) -> Check:
    return {"check": "folder", "path": path}


def executable(path: str) -> Check:
    return {"check": "executable", "path": path}


def moved(source: str, target: str, text: str) -> list[Check]:
    return [absent(source), equals(target, text)]


def python(code: str) -> str:
    """A solution in Python, for what the usual shell tools cannot read."""
    return "python3 -c " + shlex.quote(f"import json, re, zipfile, zlib; {code}")
