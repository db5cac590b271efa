"""Registers a deepagents profile, runs the chosen tests, and prints the report for `rhea tune`.

Run as a module, it only checks the profile.
"""

import ast
import inspect
import json
import os
import runpy
import textwrap
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

# What the OpenAI and Anthropic clients and httpx raise when the provider is at fault.
PROVIDER_ERRORS = {
    "APIConnectionError",
    "AuthenticationError",
    "InternalServerError",
    "OverloadedError",
    "PermissionDeniedError",
    "RateLimitError",
    "TransportError",
}
TRACE_CHARS = 20_000

results: dict[str, dict[str, Any]] = {}


def register() -> None:
    runpy.run_path(os.environ["RHEA_TUNE_CONFIG"])["register"]()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "eval_category(name): the category of a test")
    config.option.model = os.environ.get("RHEA_TUNE_MODEL")
    register()


def describe(item: pytest.Item) -> dict[str, Any]:
    function, category = getattr(item, "function", None), item.get_closest_marker("eval_category")
    source = textwrap.dedent(inspect.getsource(function)) if function else ""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return {
        "id": item.nodeid,
        "category": category.args[0] if category and category.args else "",
        "source": f"{source}\n{parameters or ''}",
        "answers": expected_in(source),
    }


def expected_in(source: str) -> list[str]:
    """The strings in assertions, and in calls such as `final_text_contains`."""
    checks = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Compare)
        or (isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("contains", "equals")))
    ]
    operands = (child for check in checks for child in ast.iter_child_nodes(check))
    return [it.value for it in operands if isinstance(it, ast.Constant) and type(it.value) is str]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    chosen = set(json.loads(Path(os.environ["RHEA_TUNE_CASES"]).read_text()))
    if not chosen:
        listed = (item for item in items if not item.get_closest_marker("skip"))
        results.update({item.nodeid: describe(item) for item in listed})
    items[:] = [item for item in items if item.nodeid in chosen]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" or (call.when == "setup" and not report.passed):
        kinds = {kind.__name__ for kind in call.excinfo.type.__mro__} if call.excinfo else set()
        is_an_error = call.when == "setup" or report.skipped or kinds & PROVIDER_ERRORS
        results[item.nodeid] = {
            "id": item.nodeid,
            "status": "error" if is_an_error else report.outcome,
            "message": call.excinfo.exconly()[:TRACE_CHARS] if call.excinfo else "",
            "trace": report.capstdout[-TRACE_CHARS:],
        }
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, exitstatus: int) -> None:
    ran = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
    if exitstatus in ran:
        terminalreporter.write_line("\n" + json.dumps({"results": list(results.values())}))


if __name__ == "__main__":
    register()
