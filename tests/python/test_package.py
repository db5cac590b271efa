import asyncio
import enum
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Annotated, Literal

import pytest
import rhea
from PIL import Image
from rhea import Bash, Read, StrReplaceEditor, Write, create_agent, run_agent, tool


@tool
def add_numbers(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def last_termination():
    [trace] = Path("traces").glob("trace_*")
    return json.loads(trace.read_text().splitlines()[-1])["termination"]


def test_a_researchharness_program_moves_by_its_import(model):
    Path("role.md").write_text("Then be brief.")
    Image.new("RGB", (8, 8)).save("a.png")
    agent = create_agent(
        workspace_root="./workspace",
        role_prompt="Be careful.",
        role_prompt_files=["role.md"],
        tools=[Read, Write, Bash, add_numbers],
        max_input_tokens=131072,
        max_output_tokens=4096,
        compact_trigger_tokens="96k",
    )
    model.script(("add_numbers", {"a": 2, "b": 3}), "Five.")
    assert agent.run("Add.", images=[Path("a.png").absolute()]) == "Five."
    assert list(model.tools()) == ["Read", "Write", "Bash", "add_numbers"]
    assert model.said("tool") == ["5"]
    assert "Be careful.\n\nThen be brief." in model.said("system")[0]
    assert model.said("user")[0][-1]["type"] == "image_url"
    assert Path("workspace/inputs/images/image_000.png").exists()


def test_arguments_win_over_the_environment_and_that_over_the_file(model, monkeypatch):
    Path(".env").write_text("TOP_P=0.1\nTEMPERATURE=0.1\nPRESENCE_PENALTY=0.1")
    monkeypatch.setenv("TEMPERATURE", "0.2")
    monkeypatch.setenv("PRESENCE_PENALTY", "0.2")
    model.script("ok")
    options = {"api_key": "sk-1", "model_name": "other", "extra_body": {"top_k": 3}}
    run_agent("Go", presence_penalty=0, tools=[], timeout_seconds=1.5, max_retries=0, **options)
    sent = [model.requests[0][it] for it in ("top_p", "temperature", "presence_penalty", "top_k")]
    assert sent == [0.1, 0.2, 0, 3]
    assert (model.requests[0]["model"], model.requests[0]["key"]) == ("other", "Bearer sk-1")
    assert model.tools() == {}


def test_extra_tools_join_the_default_ones(model):
    model.script("ok")
    run_agent("Go", extra_tools=[StrReplaceEditor, add_numbers])
    assert {"Bash", "str_replace_editor", "add_numbers"} <= model.tools().keys()
    assert [it["function"]["name"] for it in rhea.available_tool_schemas([Read])] == ["Read"]


class Unit(enum.Enum):
    GRAM = "g"


def test_hints_and_docstring_become_the_schema_and_check_the_arguments(model):
    @tool(name="weigh", timeout_seconds=5)
    def function(
        masses: list[float],
        unit: Unit,
        note: Annotated[str, "For the log"] | None,
        mode: Literal["sum", "max"] = "sum",
        *,
        workspace_root: Path,
        runtime_deadline: float,
    ):
        """Weigh samples.

        Args:
            masses (list): One for each
                sample.
        """
        assert 0 < runtime_deadline - time.time() <= 5
        return {"got": [masses, unit.name, note, mode, workspace_root.name, 1 / len(masses)]}

    calls = [{"masses": it, "unit": "g"} for it in ([1, 2.5], ["1"], [])]
    model.script(*[("weigh", it) for it in [*calls, {"masses": [], "unit": "kg"}]], "ok")
    assert run_agent("Go", tools=[function]) == "ok"
    assert model.tools()["weigh"]["description"] == "Weigh samples."
    assert model.tools()["weigh"]["parameters"] == {
        "type": "object",
        "required": ["masses", "unit"],
        "properties": {
            "masses": {
                "type": "array",
                "items": {"type": "number"},
                "description": "One for each sample.",
            },
            "unit": {"type": "string", "enum": ["g"]},
            "note": {"type": "string", "description": "For the log"},
            "mode": {"type": "string", "enum": ["sum", "max"], "default": "sum"},
        },
    }
    good, wrong_type, raised, wrong_choice = model.said("tool")
    assert json.loads(good) == {"got": [[1.0, 2.5], "GRAM", None, "sum", "workspace", 0.5]}
    assert "an item of masses must be of the type number" in wrong_type
    assert raised == "Error: ZeroDivisionError: division by zero"
    assert "unit must be one of ['g']" in wrong_choice


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"tools": [Read], "extra_tools": ["Bash"]}, "cannot be given with"),
        ({"tools": [print]}, "decorate it"),
        ({"tools": [tool(lambda a: a)]}, "needs a type hint"),
        ({"tools": [add_numbers, add_numbers]}, "two tools"),
        ({"tools": ["Nothing"]}, "no tool named"),
        ({"temperature": 7}, "TEMPERATURE"),
        ({"trace_dir": "workspace/traces"}, "trace folder"),
        ({"flags": ["--sandbox=maybe"]}, "invalid value 'maybe'"),
    ],
)
def test_a_bad_option_raises_at_once(model, options, why):
    with pytest.raises(ValueError, match=why):
        create_agent(**options)


def test_a_failure_raises_and_a_limit_warns(model):
    model.script(401)
    with pytest.raises(rhea.RunError) as raised:
        run_agent("Go")
    assert raised.value.termination == "backend_error"
    model.script(("Glob", {"pattern": "*"}), "So far.")
    with pytest.warns(rhea.LimitWarning, match="round_limit"):
        assert run_agent("Go", max_rounds=1) == "So far."


def interrupt_once_begun():
    while not Path("workspace/begun").exists():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)


def test_keyboard_interrupt_cancels(model):
    model.script(("Bash", {"command": "touch begun; sleep 20"}))
    threading.Thread(target=interrupt_once_begun, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run_agent("Go", trace_dir="traces")
    assert last_termination() == "cancelled"


@tool
async def double(n: int) -> int:
    """Double a number."""
    await asyncio.sleep(0)
    return 2 * n


def test_events_come_in_order_with_or_without_a_loop(model):
    agent = create_agent(tools=[double, add_numbers])

    async def collect():
        return [event async for event in agent.aevents("Go")]

    for events in (lambda: list(agent.events("Go")), lambda: asyncio.run(collect())):
        model.script(("double", {"n": 4}), ("add_numbers", {"a": 1, "b": 1}), "x" * 100_000)
        kinds = [event["type"] for event in events()]
        assert kinds == ["started", *["tool_call", "tool_result"] * 2, "finished"]
        assert model.said("tool") == ["8", "2"]


def test_cancelling_the_task_cancels_the_run(model):
    async def cancel_once_begun():
        task = asyncio.create_task(create_agent(trace_dir="traces").arun("Go"))
        while not Path("workspace/begun").exists():
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    model.script(("Bash", {"command": "touch begun; sleep 20"}))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_once_begun())
    assert last_termination() == "cancelled"


def test_the_wheel_has_researchharness_commands(model):
    def run(name, *arguments):
        program = Path(sys.executable).with_name(name)
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=True)

    model.script("Hello.")
    assert run("rh-agent", "Greet me.").stdout == "Hello.\n"
    assert "--api-runs-dir" in run("rh-server", "--help").stdout
    assert rhea.__version__ in run("rhea", "--version").stdout


def test_the_real_model_calls_a_python_tool():
    asked = []

    @tool
    def get_sample_mass(label: str) -> str:
        """Give the mass of the sample with this label."""
        asked.append(label)
        return "7351 grams"

    answer = run_agent("What is the mass of sample B12?", tools=[get_sample_mass], temperature=0)
    assert "B12" in asked
    assert "7351" in answer.replace(",", "")


def test_a_long_integer_is_never_changed(model):
    long = 10**30 + 1
    model.script(*[("add_numbers", {"a": it, "b": 0}) for it in (long, str(long))], "ok")
    run_agent("Go", tools=[add_numbers])
    assert "as a string" in model.said("tool")[0]
    assert model.said("tool")[1] == str(long)


def test_a_long_integer_in_a_dict_or_a_list_is_never_changed(model):
    got = []

    @tool
    def keep(row: dict, items: list) -> None:
        """Keep them."""
        got.append((row, items))

    long = 10**30 + 1
    given = [({"id": long}, []), ({}, [[long]]), ({"id": str(long)}, [6.5e23, 2**64 - 1])]
    model.script(*[("keep", {"row": row, "items": items}) for row, items in given], "ok")
    run_agent("Go", tools=[keep])
    assert all("as a string" in it for it in model.said("tool")[:2])
    assert got == given[2:]


def test_no_tool_hangs_an_async_run(model):
    @tool
    def exhausted() -> str:
        """Raise what no future can hold."""
        return next(iter([]))

    @tool
    async def endless() -> None:
        """Wait."""
        await asyncio.Event().wait()

    model.script(("exhausted", {}), ("endless", {}), "So far.")
    agent = create_agent(tools=[exhausted, endless], max_runtime_seconds=1)
    with pytest.warns(rhea.LimitWarning, match="time_limit"):
        asyncio.run(agent.arun("Go"))
    assert "StopIteration" in model.said("tool")[0]
