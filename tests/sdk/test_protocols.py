"""Each protocol against a real Ollama."""

import base64
import io
import json
import subprocess

import openai
import pytest
from conftest import BINARY
from PIL import Image

PROTOCOLS = ["chat", "anthropic", "responses", "text"]


def ask(url, content, workspace):
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        return client.chat.completions.create(
            model="RH",
            messages=[{"role": "user", "content": content}],
            temperature=0,
            extra_body={"workspace-root": str(workspace)},
        )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_run_uses_a_tool(serve, tmp_path_factory, tmp_path, protocol):
    number = str(52817 + PROTOCOLS.index(protocol))
    (tmp_path / "notes.txt").write_text(f"The sample number is {number}.\n")
    runs = tmp_path_factory.mktemp(protocol)
    task = 'Call Read with path "notes.txt", then tell me the sample number in that file.'
    with serve(runs, "--tool", "Read", API_PROTOCOL=protocol) as url:
        reply = ask(url, task, tmp_path)

    assert number in reply.choices[0].message.content
    assert reply.rhea["warnings"] == []
    exported = subprocess.check_output([BINARY, "trace", "export", runs / reply.rhea["run_id"]])
    calls = [json.loads(line)["payload"] for line in exported.splitlines()]
    assert [call.get("protocol", "chat") for call in calls] == [protocol, protocol]
    assert calls[0]["response"]["tool_calls"][0]["function"]["name"] == "Read"


@pytest.mark.parametrize("protocol", PROTOCOLS[:3])
def test_a_text_model_gives_no_answer_about_a_picture(serve, tmp_path_factory, tmp_path, protocol):
    png = io.BytesIO()
    Image.new("RGB", (32, 32), "green").save(png, "PNG")
    picture = {"url": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"}
    content = [
        {"type": "text", "text": "What colour is this?"},
        {"type": "image_url", "image_url": picture},
    ]
    with (
        serve(tmp_path_factory.mktemp(protocol), API_PROTOCOL=protocol) as url,
        pytest.raises(openai.BadRequestError, match="takes no images"),
    ):
        ask(url, content, tmp_path)
