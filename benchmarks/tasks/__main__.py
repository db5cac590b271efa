"""Scores an agent on everyday tasks. Flags after `--` go to `rhea serve`."""

import argparse
import dataclasses
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from process import entry_point, say
from tasks.agents import REPOSITORY, Agent, Jail, Outcome, bubblewrap, research_harness, rhea
from tasks.catalog import SPLITS, Kind, flaws, kinds_in, split_follows_shuffle
from tasks.judge import fault_in, lay_out
from tasks.relay import Call, relaying
from tasks.report import Result, read_results, table
from tasks.task import Task

TASK_SECONDS = {"granite": 120, "smollm3": 400}
WARM_UP_SECONDS = 600


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/tasks/run",
        description=__doc__,
        epilog="`benchmarks/tasks/run report FILE...` prints a table of result files.",
    )
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--agent", choices=["rhea", "bare", "rh-server"])
    mode.add_argument("--dump", action="store_true", help="print the tasks as JSONL")
    mode.add_argument("--self-check", action="store_true", help="prove the checks, with no model")
    add = parser.add_argument
    add("--kinds", choices=SPLITS, default="open")
    add("--only", nargs="+", metavar="NAME", help="kinds or categories")
    add("--seeds", nargs="+", type=int, metavar="N", help="default: 1, or 1 to 5 for --self-check")
    add("--model", choices=TASK_SECONDS, default="granite")
    add("--rhea", type=Path, default=REPOSITORY / "target/release/rhea", metavar="PATH")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a setting for the agent")
    add("--out", type=Path, default=REPOSITORY / "target/tasks", metavar="DIR")
    add("--model-is-served", action="store_true", help=argparse.SUPPRESS)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    options.flags = arguments[end + 1 :]
    options.seeds = sorted(set(options.seeds or (range(1, 6) if options.self_check else [1])))
    if options.flags and options.agent != "rhea":
        parser.error("flags after -- need --agent rhea")
    if not all("=" in setting for setting in options.env):
        parser.error("--env takes NAME=VALUE")
    return options


def chosen_kinds(split: str, only: list[str] | None) -> list[Kind]:
    kinds = kinds_in(split)
    for name in only or []:
        if not any(name in (kind.name, kind.category) for kind in kinds):
            sys.exit(f"No {split} kind or category is named {name}.")
    return [kind for kind in kinds if not only or kind.name in only or kind.category in only]


def self_check(tasks: list[tuple[Kind, int]]) -> int:
    found = [
        f"{kind.name}, seed {seed}: {flaw}"
        for kind, seed in tasks
        for flaw in flaws(kind.task(seed))
    ]
    if not split_follows_shuffle():
        found.append("The split is not the one that the shuffle gives.")
    print(*found, f"{len(tasks)} tasks checked, {len(found)} flaws", sep="\n")
    return int(bool(found))


def attempt(jail: Jail, task: Task, folder: Path) -> tuple[Outcome, list[Call]]:
    workspace, trace = folder / "workspace", folder / "agent"
    if folder.exists():
        shutil.rmtree(folder)
    workspace.mkdir(parents=True)
    trace.mkdir()
    lay_out(task, workspace)
    # Not under `folder`, since the path of a socket has to be short.
    with tempfile.TemporaryDirectory() as sockets:
        relay = Path(sockets, "model.sock")
        with relaying(relay, urlsplit(os.environ["API_BASE"]).netloc) as calls:
            outcome = jail.attempt(task.question, workspace, trace, relay)
    records = [json.dumps({"request": call.request, "reply": call.frames()}) for call in calls]
    (folder / "calls.jsonl").write_text("".join(f"{record}\n" for record in records))
    return outcome, calls


def warm_up(jail: Jail, folder: Path) -> None:
    """Have the model read the agent's fixed prompt, so that the first task does not pay for it."""
    patient = dataclasses.replace(jail, seconds=WARM_UP_SECONDS)
    attempt(patient, Task("Reply with the word OK.", {}, [], ""), folder)


def run_task(jail: Jail, kind: Kind, seed: int, folder: Path) -> Result:
    task = kind.task(seed)
    outcome, calls = attempt(jail, task, folder)
    fault = outcome.error or fault_in(task, outcome.answer, folder / "workspace")
    return {
        "kind": kind.name,
        "category": kind.category,
        "split": kind.split,
        "seed": seed,
        "passed": fault is None,
        "why_not": fault,
        "question": task.question,
        "answer": outcome.answer,
        "seconds": round(outcome.seconds, 2),
        "model_calls": len(calls),
        "prompt_tokens": sum(call.tokens("prompt_tokens") for call in calls),
        "completion_tokens": sum(call.tokens("completion_tokens") for call in calls),
        "trace": str(folder),
    }


def jail_for(options: argparse.Namespace, scratch: Path) -> Jail:
    if options.agent == "rhea":
        agent = rhea(options.rhea, options.flags, scratch)
    else:
        agent = research_harness() if options.agent == "rh-server" else Agent()
    environment = agent.environment | dict(setting.split("=", 1) for setting in options.env)
    agent = dataclasses.replace(agent, environment=environment)
    return Jail(bubblewrap(), agent, TASK_SECONDS[options.model])


def score(options: argparse.Namespace, tasks: list[tuple[Kind, int]]) -> int:
    label = f"{options.agent}-{options.model}-{options.kinds}"
    traces = options.out.absolute() / label
    traces.mkdir(parents=True, exist_ok=True)
    path = traces.with_suffix(".jsonl")
    path.touch()
    results = {(each["kind"], each["seed"]): each for each in read_results(path)}
    set_up = {"agent": options.agent, "model": options.model, "flags": options.env + options.flags}
    if any(each["flags"] != set_up["flags"] for each in results.values()):
        sys.exit(f"{path} was made with other flags. Give another --out.")
    with tempfile.TemporaryDirectory() as scratch:
        jail = jail_for(options, Path(scratch))
        if any((kind.name, seed) not in results for kind, seed in tasks):
            warm_up(jail, Path(scratch, "warm-up"))
        for number, (kind, seed) in enumerate(tasks, 1):
            if (kind.name, seed) in results:
                continue
            result = set_up | run_task(jail, kind, seed, traces / f"{kind.name}-{seed}")
            results[kind.name, seed] = result
            with path.open("a") as output:
                print(json.dumps(result), file=output)
            # Whoever watches an unseen run learns nothing of its kinds.
            verdict = f" {kind.name}, seed {seed}: {result['why_not'] or 'solved'}"
            say(f"{number}/{len(tasks)}{verdict if kind.split == 'open' else ''}")
    say(f"Results are in {path}")
    print(table([(label, [results[kind.name, seed] for kind, seed in tasks])]))
    return 0


def main() -> int:
    arguments = sys.argv[1:]
    if arguments[:1] == ["report"]:
        try:
            print(table([(name, read_results(Path(name))) for name in arguments[1:]]))
        except (OSError, ValueError) as error:
            sys.exit(f"The results cannot be read: {error}")
        return 0
    options = parse(arguments)
    kinds = chosen_kinds(options.kinds, options.only)
    tasks = [(kind, seed) for seed in options.seeds for kind in kinds]
    if options.self_check:
        return self_check(tasks)
    if options.dump:
        for kind, seed in tasks:
            print(json.dumps(kind.record(seed)))
        return 0
    if options.model_is_served:
        return score(options, tasks)
    serve = [str(REPOSITORY / "scripts/local-model"), "--model", options.model]
    os.execv(serve[0], [*serve, sys.executable, "-m", "tasks", "--model-is-served", *arguments])


if __name__ == "__main__":
    entry_point(main)
