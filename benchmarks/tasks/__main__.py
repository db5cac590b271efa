"""Scores an agent on everyday tasks, or tunes a profile on them. Flags after `--` go to Rhea."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from process import entry_point
from tasks.agents import MAX_ROUNDS, REPOSITORY, Agent, Jail, bubblewrap, research_harness
from tasks.catalog import SPLITS, kinds_in, split_follows_shuffle
from tasks.peer import serving
from tasks.relay import MAX_OUTPUT_TOKENS

TASK_SECONDS = {"granite": 120, "smollm3": 400}
# An evaluation resumes only against the same URL.
PEER_PORT = 18686


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/tasks/run", description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--agent", choices=["rhea", "bare", "rh-server"])
    mode.add_argument("--tune", choices=["sweep", "ralph"], help="tune the blank profile")
    mode.add_argument("--dump", action="store_true", help="print the tasks as a dataset")
    mode.add_argument("--self-check", action="store_true", help="prove the checks, with no model")
    add = parser.add_argument
    add("--kinds", choices=SPLITS, default="open")
    add("--seeds", nargs="+", type=int, metavar="N", default=[1])
    add("--model", choices=TASK_SECONDS, default="granite")
    add("--rhea", type=Path, default=REPOSITORY / "target/release/rhea", metavar="PATH")
    add("--model-is-served", action="store_true", help=argparse.SUPPRESS)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    options.flags = arguments[end + 1 :]
    return options


def rows(split: str, seeds: list[int]) -> str:
    kinds, seeds = kinds_in(split), sorted(set(seeds))
    return "".join(json.dumps(kind.record(seed)) + "\n" for seed in seeds for kind in kinds)


def rhea(options: argparse.Namespace, *arguments: str | Path) -> int:
    if not options.rhea.is_file():
        sys.exit(f"There is no {options.rhea}. Run `cargo build --release`, or give --rhea.")
    return subprocess.call([options.rhea, *arguments, *options.flags])


@contextmanager
def dataset(split: str, seeds: list[int]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{split}.jsonl")
        path.write_text(rows(split, seeds))
        yield path


def evaluate(options: argparse.Namespace, *flags: str | Path) -> int:
    with dataset(options.kinds, options.seeds) as path:
        return rhea(options, "eval", path, *flags)


def set_limits(model: str) -> None:
    limits = {
        "MAX_ROUNDS": MAX_ROUNDS,
        "MAX_OUTPUT_TOKENS": MAX_OUTPUT_TOKENS,
        "MAX_RUNTIME_SECONDS": TASK_SECONDS[model],
    }
    os.environ.update({name: str(value) for name, value in limits.items()})


def tune(options: argparse.Namespace) -> int:
    output = REPOSITORY / f"target/tasks/{options.tune}-{options.model}"
    profile = output.with_suffix(".toml")
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("blank.toml"), profile)
    set_limits(options.model)
    flags = ["--workers", "1", "--sandbox-network", "off"]
    with dataset("open", options.seeds) as tasks, dataset("unseen", options.seeds) as test:
        files: list[str | Path] = [tasks, "--test", test, "--profile", profile, "--output", output]
        return rhea(options, "tune", options.tune, *files, *flags)


def score(options: argparse.Namespace) -> int:
    output = REPOSITORY / f"target/tasks/{options.agent}-{options.model}-{options.kinds}"
    flags: list[str | Path] = ["--workers", "1", "--output", output]
    if options.agent != "rhea":
        agent = research_harness() if options.agent == "rh-server" else Agent()
        with serving(Jail(bubblewrap(), agent, TASK_SECONDS[options.model]), PEER_PORT) as url:
            return evaluate(options, *flags, "--url", url, "--model", options.agent)
    set_limits(options.model)
    return evaluate(options, *flags, "--sandbox-network", "off")


def main() -> int:
    options = parse(sys.argv[1:])
    if options.dump:
        print(rows(options.kinds, options.seeds), end="")
        return 0
    if options.self_check:
        if not split_follows_shuffle():
            sys.exit("The split is not the one that the shuffle gives.")
        return evaluate(options, "--check")
    if options.model_is_served:
        return tune(options) if options.tune else score(options)
    serve = [str(REPOSITORY / "scripts/local-model"), "--model", options.model]
    os.execv(serve[0], [*serve, sys.executable, "-m", "tasks", "--model-is-served", *sys.argv[1:]])


if __name__ == "__main__":
    entry_point(main)
