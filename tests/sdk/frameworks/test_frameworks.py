"""Frameworks and benchmark runners, given only a base URL and a model. See scripts/test-clients."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest
from conftest import OFFLINE
from stand_in import OWN_STEP

WITH_TOOL = f"{OWN_STEP} cold in Oslo"


class Place(pydantic.BaseModel):
    city: str


def weather(city: str) -> str:
    """Tells the weather."""
    return f"cold in {city}"


@pytest.fixture(autouse=True)
def environment(scripted, monkeypatch, tmp_path):
    own = {"OPENAI_BASE_URL": scripted, "OPENAI_API_KEY": "unused", "HOME": str(tmp_path)}
    quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "HF_HUB_OFFLINE": "1"}
    for name, value in (OFFLINE | own | quiet).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)


def test_the_agents_sdk():
    from agents import Agent, Runner, function_tool

    async def both_ways():
        agent = Agent(name="a", instructions="Help.", model="RH", tools=[function_tool(weather)])
        streamed = Runner.run_streamed(agent, "Go.")
        [event async for event in streamed.stream_events()]
        typed = await Runner.run(agent.clone(output_type=Place), "Go.")
        return [
            (await Runner.run(agent, "Go.")).final_output,
            streamed.final_output,
            typed.final_output,
        ]

    assert asyncio.run(both_ways()) == [WITH_TOOL, WITH_TOOL, Place(city="Oslo")]


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(use_responses_api):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="RH", use_responses_api=use_responses_api)
    assert "".join(chunk.text for chunk in model.stream("Go.")) == OWN_STEP
    for method in ("json_schema", "function_calling"):
        assert model.with_structured_output(Place, method=method).invoke("Go.") == Place(
            city="Oslo"
        )
    model = model.bind_tools([weather])
    turn = model.invoke("Go.")
    assert model.invoke(["Go.", turn, tool(weather).invoke(turn.tool_calls[0])]).text == WITH_TOOL


def test_inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import ToolDef

    async def forecast(city: str) -> str:
        return weather(city)

    theirs = ToolDef(forecast, description="Tells the weather.", parameters={"city": "Where"})
    solver = [use_tools(theirs), generate()]
    task = Task([Sample(input="Go.", target=WITH_TOOL)], solver=solver, scorer=includes())
    (log,) = eval(task, model="openai/RH", display="none")
    assert log.status == "success", log.error
    assert log.results.scores[0].metrics["accuracy"].value == 1


def run(program, *arguments):
    command = [Path(sys.executable).parent / program, *arguments]
    done = subprocess.run(command, env=os.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]


def test_lm_eval(scripted, tmp_path):
    Path("rows.jsonl").write_text(json.dumps({"question": "Go.", "answer": OWN_STEP}))
    task = {
        "task": "own",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "rows.jsonl"}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match"}],
    }
    Path("own.yaml").write_text(json.dumps(task))
    model = f"model=RH,base_url={scripted}/chat/completions"
    flags = [
        "--apply_chat_template",
        "--tasks",
        "own",
        "--include_path",
        ".",
        "--output_path",
        "out",
    ]
    run("lm_eval", "--model", "local-chat-completions", "--model_args", model, *flags)
    (results,) = tmp_path.glob("out/*/results_*.json")
    assert json.loads(results.read_text())["results"]["own"]["exact_match,none"] == 1


def test_schemathesis_finds_no_server_error(scripted):
    document = scripted.removesuffix("/v1") + "/openapi.json"
    checks = "not_a_server_error,response_schema_conformance"
    run("schemathesis", "run", document, "--checks", checks, "--max-examples", "50", "--seed", "1")
