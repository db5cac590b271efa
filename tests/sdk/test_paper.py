"""The paper service with the real local model."""

import json
import os
import re
import subprocess
import urllib.request

from conftest import BINARY, OFFLINE

PAPER = "\\documentclass{article}\n\\begin{document}\nThe sky is green.\n\\end{document}\n"


def test_an_edit_arrives_as_a_patch(tmp_path):
    body = {
        "project_id": "p",
        "message": 'In main.tex, use str_replace to replace "green" with "blue".',
        "files": {"/main.tex": PAPER, "main.tex": PAPER},
        "file_path": "main.tex",
    }
    with subprocess.Popen(
        [BINARY, "paper", "serve", "--port", "0"],
        cwd=tmp_path,
        env={**os.environ, **OFFLINE, "TEMPERATURE": "0", "MONGODB_URL": ""},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = next(line for line in server.stderr if "listening" in line).split()[-1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            stream = direct.open(f"{url}api/chat", json.dumps(body).encode(), 300).read().decode()
        finally:
            server.kill()
    patches = [json.loads(data) for data in re.findall(r"event: patch\ndata: (.*)", stream)]
    changes = [(patch["original_text"], patch["replacement_text"]) for patch in patches]
    assert changes[:1] == [("The sky is green.\n", "The sky is blue.\n")], stream
