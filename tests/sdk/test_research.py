"""The research tools with a real model, and with a real third-party MCP server."""

import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from fpdf import FPDF


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("research")


def ask(serve, runs, task, flags, workspace):
    """Returns the answer and the tool results. Offer few tools: the model is easily distracted."""
    with (
        serve(runs, *flags) as url,
        openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client,
    ):
        reply = client.chat.completions.create(
            model="RH",
            messages=[{"role": "user", "content": task}],
            temperature=0,
            seed=1,
            extra_body={"workspace-root": str(workspace)},
        )
    (trace,) = (runs / reply.rhea["run_id"]).glob("agent_trace/trace_*.jsonl")
    rows = [json.loads(line) for line in trace.read_bytes().splitlines()]
    return reply.choices[0].message.content, "".join(
        row["text"] for row in rows if row["role"] == "tool"
    )


def test_the_model_answers_from_a_pdf(serve, runs, tmp_path):
    pdf = FPDF()
    pdf.add_page()
    pdf.set_font("Helvetica")
    pdf.write(text="Survey of the marsh.\nThe team counted 48213 birds in May.\nIt ends in June.")
    pdf.output(tmp_path / "survey.pdf")
    task = 'Call ReadPDF with path "survey.pdf", then tell me how many birds the team counted.'
    answer, results = ask(serve, runs, task, ["--tool", "ReadPDF"], tmp_path)
    assert "48213" in results
    assert "48213" in answer.replace(",", "")


def test_the_model_answers_from_a_fetched_page(serve, runs, tmp_path):
    (tmp_path / "depth.html").write_text(
        "<title>Lake</title><h1>The lake</h1><p>The lake is <b>7291</b> cm deep."
    )
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/depth.html"
        task = f'Call WebFetch with url "{url}", then tell me how deep the lake is.'
        answer, results = ask(
            serve, runs, task, ["--tool", "WebFetch", "--allow-private-fetch"], tmp_path
        )
        site.shutdown()
    assert "7291" in results
    assert "7291" in answer.replace(",", "")


def test_the_model_calls_the_reference_time_server(serve, runs, tmp_path):
    config = tmp_path / "mcp.json"
    server = {
        "command": sys.executable,
        "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"],
    }
    config.write_text(json.dumps({"mcpServers": {"time": server}}))
    (workspace := tmp_path / "workspace").mkdir()
    task = 'Call time__get_current_time with timezone "Asia/Tokyo", then tell me the time.'
    _, results = ask(
        serve, runs, task, ["--mcp-config", config, "--tool", "time__get_current_time"], workspace
    )
    assert "+09:00" in results
