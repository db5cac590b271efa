"""Finds the kinds of task, and draws rows for `rhea eval` from them."""

import base64
import dataclasses
import importlib
import inspect
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasks.draw import Draw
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
            if not gives_itself_away(task):
                return task
        raise ValueError(f"{self.name} gives its answer away")

    def record(self, seed: int) -> dict[str, Any]:
        task = self.task(seed)
        files = {
            name: text if isinstance(text, str) else {"base64": base64.b64encode(text).decode()}
            for name, text in task.files.items()
        }
        label = {"id": f"{self.name}-{seed}", "group": self.name, "category": self.category}
        return {**label, **dataclasses.asdict(task), "files": files}


def gives_itself_away(task: Task) -> bool:
    """By chance, a question can hold its own answer."""
    on_answers = [check for check in task.checks if "path" not in check]
    values = [value for check in on_answers for value in check.get("values") or [check["value"]]]
    words = (rf"(?<![^\W_]){re.escape(str(value))}(?![^\W_])" for value in values)
    return bool(values) and all(re.search(word, task.question, re.IGNORECASE) for word in words)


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
