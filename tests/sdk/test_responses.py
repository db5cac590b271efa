"""The official clients and the Vercel AI SDK on both APIs, checked against the SDK's own types."""

import json
import subprocess
from pathlib import Path

import openai
import pydantic
import pytest
from openai.types import FileObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import (
    CompactedResponse,
    Response,
    ResponseItemList,
    ResponseStreamEvent,
)
from openresponses_types import ResponseResource
from stand_in import OWN_STEP


class Place(pydantic.BaseModel):
    city: str


WEATHER = {"type": "function", "name": "weather", "parameters": Place.model_json_schema()}
USER = [{"role": "user", "content": "Go."}]


@pytest.fixture
def sdk(scripted):
    with openai.OpenAI(base_url=scripted, api_key="unused", max_retries=0) as client:
        yield client


def validated(kind, model):
    """The SDK builds its objects without checking them."""
    return pydantic.TypeAdapter(kind).validate_json(model.to_json(warnings=False))


def test_responses_and_their_events_fit_the_types(sdk):
    first = sdk.responses.create(model="RH", input="Go.", tools=[WEATHER])
    call = first.output[-1]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "cold"}
    second = sdk.responses.create(model="RH", input=[result], previous_response_id=first.id)
    assert second.output_text == f"{OWN_STEP} cold"
    for response in (first, second):
        validated(Response, response)
        validated(ResponseResource, response)
        validated(ResponseItemList, sdk.responses.input_items.list(response.id))
        events = list(sdk.responses.retrieve(response.id, stream=True))
        assert [validated(ResponseStreamEvent, it).sequence_number for it in events] == list(
            range(len(events))
        )
        assert events[-1].response.output == response.output
    compacted = sdk.responses.compact(model="RH", previous_response_id=second.id)
    assert validated(CompactedResponse, compacted).output[-1].type == "compaction"
    sdk.responses.delete(second.id)
    with pytest.raises(openai.NotFoundError):
        sdk.responses.retrieve(second.id)


def test_the_stream_helpers_and_parse(sdk):
    with sdk.responses.stream(model="RH", input="Go.", text_format=Place) as stream:
        assert stream.get_final_response().output_parsed == Place(city="Oslo")
    tools = [openai.pydantic_function_tool(Place)]
    parsed = sdk.responses.parse(model="RH", input="Go.", tools=tools)
    assert parsed.output[-1].parsed_arguments == Place(city="Oslo")

    parsed = sdk.chat.completions.parse(model="RH", messages=USER, response_format=Place)
    assert parsed.choices[0].message.parsed == Place(city="Oslo")
    with sdk.chat.completions.stream(model="RH", messages=USER, tools=tools) as stream:
        [validated(ChatCompletionChunk, it.chunk) for it in stream if it.type == "chunk"]
        (call,) = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.parsed_arguments == Place(city="Oslo")
    validated(ChatCompletion, sdk.chat.completions.create(model="RH", messages=USER, tools=tools))


def test_a_background_stream_is_dropped_and_resumed(sdk):
    with sdk.responses.create(model="RH", input="Go.", background=True, stream=True) as stream:
        first = next(iter(stream))
    with sdk.responses.stream(response_id=first.response.id, starting_after=0) as rest:
        numbers = [event.sequence_number for event in rest]
        assert rest.get_final_response().output_text == OWN_STEP
    assert numbers == list(range(1, len(numbers) + 1))


def test_files_go_in_and_come_out(sdk):
    upload = validated(FileObject, sdk.files.create(file=("é.csv", b"a,b"), purpose="user_data"))
    assert upload.id in [file.id for file in sdk.files.list()]
    assert sdk.files.content(upload.id).content == b"a,b"
    content = [{"type": "input_file", "file_id": upload.id}]
    response = sdk.responses.create(model="RH", input=[{"role": "user", "content": content}])
    assert sdk.get(f"/runs/{response.id}/files/inputs/é.csv", cast_to=bytes) == b"a,b"
    assert sdk.files.delete(upload.id).deleted


def test_the_node_clients(scripted):
    program = Path(__file__).parent / "node/clients.mjs"
    said = json.loads(subprocess.check_output(["node", program, scripted]))
    with_tool, place = f"{OWN_STEP} cold in Oslo", {"city": "Oslo"}
    assert said == {
        "responsesStream": OWN_STEP,
        "responsesParse": place,
        "chatParse": place,
        "chatRunTools": with_tool,
        "vercelText": with_tool,
        "vercelStream": with_tool,
        "vercelObject": place,
    }


def test_a_real_model_goes_on_in_the_same_workspace(client):
    first = client.responses.create(
        model="RH", input='Create word.txt containing the text "heron".'
    )
    question = "What is the word in word.txt?"
    second = client.responses.create(model="RH", input=question, previous_response_id=first.id)
    assert "heron" in client.get(f"/runs/{second.id}/files/word.txt", cast_to=str)
    assert "heron" in second.output_text
