"""The baseline: a two-line prompt and four native tools in a plain loop."""

import json
import os
import subprocess
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROMPT = """You are an assistant that works on the files in the current directory.
Use the tools to do what the user asks, with relative paths, then give a short final answer."""
MAX_RESULT_CHARS = 8000
COMMAND_SECONDS = 30


def output_of(command: list[str]) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS
    )
    output = (done.stdout + done.stderr).decode(errors="replace")
    return output or f"(no output, exit status {done.returncode})"


def read(path: str) -> str:
    return Path(path).read_text(errors="replace")


def write(path: str, content: str) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return f"Wrote {path}"


def bash(command: str) -> str:
    return output_of(["bash", "-c", command])


def grep(pattern: str, path: str = ".") -> str:
    return output_of(["grep", "-rnE", "--", pattern, path or "."])


def schema(name: str, purpose: str, required: list[str], **parameters: str) -> dict[str, Any]:
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    shape = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": purpose, "parameters": shape}
    return {"type": "function", "function": function}


TOOLS: dict[str, Callable[..., str]] = {"Read": read, "Write": write, "Bash": bash, "Grep": grep}
SCHEMAS = [
    schema("Read", "Read a text file.", ["path"], path="The file's path"),
    schema(
        "Write",
        "Create or overwrite a file.",
        ["path", "content"],
        path="The file's path",
        content="The whole new text",
    ),
    schema(
        "Bash", "Run a shell command and return its output.", ["command"], command="The command"
    ),
    schema(
        "Grep",
        "Search files for lines that match a regular expression.",
        ["pattern"],
        pattern="The regular expression",
        path="A file or folder; the current folder by default",
    ),
]


def result_of(function: dict[str, str]) -> str:
    if function["name"] not in TOOLS:
        return f"Error: the tools are {', '.join(TOOLS)}"
    try:
        return TOOLS[function["name"]](**json.loads(function["arguments"]))[:MAX_RESULT_CHARS]
    except (OSError, TypeError, ValueError, subprocess.TimeoutExpired) as error:
        return f"Error: {error}"


def complete(base_url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(
        f"{base_url}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]


def solve(question: str, base_url: str) -> str:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    settings = {"model": os.environ["MODEL_NAME"], "temperature": 0, "presence_penalty": 0}
    for _ in range(int(os.environ["MAX_ROUNDS"])):
        message = complete(base_url, {**settings, "messages": messages, "tools": SCHEMAS})
        if not message.get("tool_calls"):
            return str(message["content"] or "")
        messages.append(message)
        for call in message["tool_calls"]:
            result = result_of(call["function"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return ""
