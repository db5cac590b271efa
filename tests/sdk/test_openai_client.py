"""The official OpenAI client, through Rhea, to a real model."""

import json
import random

import openai
import pytest

TASK = "Run notes.sh and tell me the sample number that it prints."


@pytest.fixture
def number(request, tmp_path):
    """A value that the model can only learn from notes.sh, seeded so that a failure repeats."""
    value = str(random.Random(request.node.name).randrange(10000, 100000))
    (tmp_path / "notes.sh").write_text(f"echo The sample number is $(({value} + 1 - 1)).\n")
    return value


def ask(client, workspace, **options):
    return client.chat.completions.create(
        model="RH",
        messages=[{"role": "user", "content": TASK}],
        temperature=0,
        seed=1,
        extra_body={"workspace-root": str(workspace)},
        **options,
    )


def traced(run, role):
    (trace,) = run.glob("agent_trace/trace_*.jsonl")
    rows = [json.loads(line) for line in trace.read_bytes().splitlines()]
    return [row["text"] for row in rows if row["role"] == role]


def assert_counted(usage):
    assert usage.prompt_tokens > 0
    assert usage.completion_tokens > 0
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens


def test_a_reply_answers_from_a_command(client, runs_dir, tmp_path, number):
    earlier = set(runs_dir.glob("*/agent_trace"))
    reply = ask(client, tmp_path)

    assert number in reply.choices[0].message.content
    assert reply.choices[0].finish_reason == "stop"
    assert reply.rhea["termination"] == "result"
    assert_counted(reply.usage)
    (record,) = set(runs_dir.glob("*/agent_trace")) - earlier
    assert any(number in text for text in traced(record.parent, "tool"))


def test_a_stream_keeps_progress_apart_from_the_answer(client, runs_dir, tmp_path, number):
    earlier = set(runs_dir.glob("*/agent_trace"))
    chunks = list(ask(client, tmp_path, stream=True, stream_options={"include_usage": True}))

    choices = [choice for chunk in chunks for choice in chunk.choices]
    answer = "".join(choice.delta.content or "" for choice in choices)
    progress = "".join(getattr(choice.delta, "reasoning_content", "") or "" for choice in choices)
    assert number in answer
    assert "notes.sh" in progress
    assert [choice.finish_reason for choice in choices if choice.finish_reason] == ["stop"]
    assert_counted(chunks[-1].usage)
    (record,) = set(runs_dir.glob("*/agent_trace")) - earlier
    assert any(number in text for text in traced(record.parent, "tool"))
    assert answer == [text for text in traced(record.parent, "assistant") if text][-1]


def test_the_model_list_has_rh(client):
    assert "RH" in [model.id for model in client.models.list()]


def test_a_direct_model_name_is_refused(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(
            model="granite-4.0-350m", messages=[{"role": "user", "content": "Hello"}]
        )
    assert refusal.value.param == "model"
