"""Lays a task out in a folder, and judges the answer and what became of the folder."""

import calendar
import json
import os
import re
import tarfile
import time
import zipfile
from pathlib import Path, PurePosixPath

from tasks.task import Check, Task, Value

MAX_FILE_BYTES = 1 << 20
# Digits inside a name, a version, a date or a time are not a number.
NUMBER = re.compile(r"(?<!\w)(?<!\d[-:/.])\d+(?:\.\d+)?(?!\d|[-:/._]\d|_)")
THOUSANDS = re.compile(r"(?<![\d,.])\d{1,3}(?:[,\u202f\u00a0]\d{3})+(?!\d)")
LIST_MARKER = re.compile(r"^\s*\d+[.)] +(?=\S)", re.MULTILINE)
# Models like to write spaces and hyphens that do not break.
PLAIN = str.maketrans("\u00a0\u202f\u2011", "  -")


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def lay_out(task: Task, workspace: Path) -> None:
    for name, content in task.files.items():
        path = workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(as_bytes(content))
        asked = {"check": "executable", "path": name} in task.checks
        path.chmod(0o755 if as_bytes(content).startswith(b"#!") and not asked else 0o644)
    for name, days in task.modified_days_ago.items():
        moment = time.time() - days * 86400
        os.utime(workspace / name, (moment, moment))


def numbers(text: str) -> list[float]:
    plain = THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), LIST_MARKER.sub("", text))
    return [float(number) for number in NUMBER.findall(plain)]


def spellings(value: str) -> str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return re.escape(value)
    year, month, day = map(int, value.split("-"))
    name, nth = rf"{calendar.month_abbr[month]}\w*\.?", rf"0?{day}(?:st|nd|rd|th)?"
    return rf"{value}|(?:{name} {nth}|{nth} (?:of )?{name}),? {year}"


def mentions(text: str, value: Value) -> bool:
    if not isinstance(value, str):
        # Read both ways, since "120,450" may be two cells of a table.
        return value in numbers(text) + numbers(text.replace(",", ", "))
    text = text.translate(PLAIN)
    start = r"(?<!\d)" if value[0].isdigit() else r"(?<![^\W_])"
    return bool(re.search(rf"{start}(?:{spellings(value)})(?![^\W_])", text, re.IGNORECASE))


def mention_fault(text: str, check: Check, question: str = "") -> str | None:
    for value in check["values"]:
        if not mentions(text, value):
            return f"lacks {value}"
    for decoy in check["decoys"]:
        if mentions(text, decoy) and not mentions(question, decoy):
            return f"also has {decoy}"
    return None


def number_fault(answer: str, value: float, question: str) -> str | None:
    given = numbers(question)
    found = [number for number in numbers(answer) if number == value or number not in given]
    if value not in found[:1] + found[-1:]:
        return f"does not come to {value}"
    hedges = re.search(r"\d\W* or (?:\w+ )?\W*\d", answer) or not re.search(r"[^\W\d]|=", answer)
    return "offers several numbers" if len(set(found)) > 1 and hedges else None


def answer_fault(task: Task, answer: str) -> str | None:
    checks = [check for check in task.checks if "path" not in check]
    for check in checks:
        if check["check"] == "says":
            fault = mention_fault(answer, check, task.question)
        else:
            fault = number_fault(answer, check["value"], task.question)
        if fault:
            return fault
    for name, text in task.files.items():
        if checks and isinstance(text, str) and text.count("\n") > 3 and text.strip() in answer:
            return f"repeats all of {name}"
    return None


def lines_of(text: str, loose: bool) -> list[str]:
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    # Indentation stays, since it has meaning in YAML and Python.
    return [re.sub(r"""(?<=\S)\s+|["']""", "", line) for line in lines] if loose else lines


def members(path: Path) -> list[str]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            names = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
    else:
        with tarfile.open(path, "r:gz") as tarred:
            names = [entry.name for entry in tarred if entry.isfile()]
    return sorted(PurePosixPath(name).name for name in names)


def is_plain_file(path: Path, workspace: Path) -> bool:
    # The judge is not confined, so it follows no link out of the workspace.
    inside = Path(os.path.realpath(path)).is_relative_to(workspace.resolve())
    return inside and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES


def file_fault(check: Check, workspace: Path) -> str | None:
    path, kind = workspace / check["path"], check["check"]
    if kind == "optional":
        return None
    if kind == "absent":
        return "is still there" if os.path.lexists(path) else None
    if kind == "folder":
        return None if path.is_dir() else "is not a folder"
    if not is_plain_file(path, workspace):
        return "is missing"
    if kind == "executable":
        return None if path.stat().st_mode & 0o100 else "is not executable"
    if kind == "archives":
        return None if members(path) == check["names"] else "holds other files"
    text = path.read_text(encoding="utf-8")
    if kind == "contains":
        return mention_fault(text, check)
    if kind == "json_equals":
        return None if json.loads(text) == check["value"] else "has other values"
    found, wanted = (lines_of(each, loose=kind != "equals") for each in (text, check["text"]))
    same = sorted(found) == sorted(wanted) if kind == "has_lines" else found == wanted
    return None if same else "has other text"


def fault_in(task: Task, answer: str, workspace: Path) -> str | None:
    """Why the task is not solved, or None if it is."""
    if fault := answer_fault(task, answer):
        return f"the answer {fault}"
    checks = [check for check in task.checks if "path" in check]
    for check in checks:
        try:
            fault = file_fault(check, workspace)
        except (OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
            fault = f"cannot be read: {error}"
        if fault:
            return f"{check['path']} {fault}"
    named = {check["path"] for check in checks}
    for name, content in task.files.items():
        path = workspace / name
        if name not in named and not (
            is_plain_file(path, workspace) and path.read_bytes() == as_bytes(content)
        ):
            return f"{name} did not stay as it was"
    return None
