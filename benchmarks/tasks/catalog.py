"""Finds the kinds of task, draws tasks from them, and proves their checks without a model."""

import base64
import dataclasses
import importlib
import inspect
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks.draw import Draw
from tasks.judge import answer_fault, as_bytes, fault_in, lay_out
from tasks.task import Task

SPLITS = ("open", "unseen")
SPLIT_SEED = 1
MAX_DRAWS = 20


@dataclass(frozen=True)
class Kind:
    name: str
    category: str
    split: str
    make: Callable[[Draw], Task]

    def task(self, seed: int) -> Task:
        draw = Draw(f"{self.name}/{seed}")
        for _ in range(MAX_DRAWS):
            task = self.make(draw)
            # By chance, a question can hold its own answer.
            if answer_fault(task, task.question) or all("path" in each for each in task.checks):
                return task
        raise ValueError(f"{self.name} gives its answer away")

    def record(self, seed: int) -> dict[str, Any]:
        task = self.task(seed)
        files = {
            name: text if isinstance(text, str) else {"base64": base64.b64encode(text).decode()}
            for name, text in task.files.items()
        }
        label = {"kind": self.name, "category": self.category, "split": self.split, "seed": seed}
        return {**label, **dataclasses.asdict(task), "files": files}


def kinds_in(split: str) -> list[Kind]:
    """Every function in the split's folder is a kind, and its file's name gives the category."""
    kinds = []
    for path in sorted((Path(__file__).parent / split).glob("[a-z]*.py")):
        module = importlib.import_module(f"tasks.{split}.{path.stem}")
        for name, make in inspect.getmembers(module, inspect.isfunction):
            if make.__module__ == module.__name__:
                kinds.append(Kind(name, path.stem.split("_")[0], split, make))
    return kinds


def set_aside(names: list[str]) -> set[str]:
    """The third of one category's kinds that is unseen."""
    shuffled = sorted(names)
    random.Random(SPLIT_SEED).shuffle(shuffled)
    return set(shuffled[: len(shuffled) // 3])


def split_follows_shuffle() -> bool:
    kinds = [kind for split in SPLITS for kind in kinds_in(split)]
    unseen = set()
    for category in {kind.category for kind in kinds}:
        unseen |= set_aside([kind.name for kind in kinds if kind.category == category])
    return all((kind.name in unseen) == (kind.split == "unseen") for kind in kinds)


def flaws(task: Task) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder)
        lay_out(task, workspace)
        texts = [as_bytes(content).decode(errors="replace") for content in task.files.values()]
        idle = {"nothing": "", "the question": task.question, "every file": "\n".join(texts)}
        for name, answer in idle.items():
            if not fault_in(task, answer, workspace):
                yield f"answering with {name} passes"
        solved = subprocess.run(
            ["bash", "-c", task.solution], cwd=workspace, capture_output=True, text=True, timeout=30
        )
        for answer in (solved.stdout, f"I looked, and it is **{solved.stdout.strip()}**."):
            if fault := fault_in(task, answer, workspace):
                yield f"the solution fails: {fault} {solved.stderr}"
        for check in task.checks:
            for decoy in check.get("decoys", []) if "path" not in check else []:
                hedged = f"{solved.stdout} or {decoy}"
                if str(decoy) not in task.question and not answer_fault(task, hedged):
                    yield f"offering {decoy} as well passes"
