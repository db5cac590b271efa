"""Sums up result files."""

import json
import math
from collections import defaultdict
from pathlib import Path
from statistics import NormalDist, fmean
from typing import Any

Result = dict[str, Any]
Z = NormalDist().inv_cdf(0.975)
COLUMNS = [
    "Results",
    "Agent",
    "Model",
    "Kinds",
    "Solved",
    "95% interval",
    "Model calls",
    "Prompt tokens",
    "Completion tokens",
    "Seconds",
]


def read_results(path: Path) -> list[Result]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def interval(results: list[Result]) -> tuple[float, float]:
    """Wilson's interval, on a sample size shrunk by how alike the seeds of one kind turn out."""
    size = float(len(results))
    share = fmean(result["passed"] for result in results)
    residuals: dict[str, float] = defaultdict(float)
    for result in results:
        residuals[result["kind"]] += result["passed"] - share
    kinds = len(residuals)
    if kinds == 1 or share in (0, 1):
        size = kinds
    elif kinds < size:
        variance = kinds / (kinds - 1) * sum(each**2 for each in residuals.values()) / size**2
        size = min(size, share * (1 - share) / variance) if variance else size
    middle = share + Z**2 / (2 * size)
    spread = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2))
    scale = 1 + Z**2 / size
    return max(0, (middle - spread) / scale), min(1, (middle + spread) / scale)


def row(label: str, results: list[Result]) -> list[str]:
    def mean(key: str) -> float:
        return fmean(result[key] for result in results)

    low, high = interval(results)
    return [
        label,
        *(
            ", ".join(sorted({each[key] for each in results}))
            for key in ("agent", "model", "split")
        ),
        f"{sum(result['passed'] for result in results)} of {len(results)} ({mean('passed'):.0%})",
        f"{low:.0%} to {high:.0%}",
        f"{mean('model_calls'):.1f}",
        f"{mean('prompt_tokens'):,.0f}",
        f"{mean('completion_tokens'):,.0f}",
        f"{mean('seconds'):.1f}",
    ]


def table(groups: list[tuple[str, list[Result]]]) -> str:
    """A Markdown table. Calls, tokens and seconds are means over all tasks, solved or not."""
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(row(*group) for group in groups if group[1])]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
