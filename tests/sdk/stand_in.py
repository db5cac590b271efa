"""A scripted model for the tests of clients, which are about the wire and not about answers."""

import json
from http.server import BaseHTTPRequestHandler


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"id_{name}", "function": function}]}


def next_turn(request):
    """Takes a step of its own, calls the client's tool if there is one, and tells the results."""
    messages = request["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    functions = [tool["function"] for tool in request.get("tools", [])]
    theirs = [it["name"] for it in functions if "city" in it["parameters"]["properties"]]
    if not functions:
        return {"content": "notes"}
    if not results:
        return calling("Write", path="made.txt", content="42", overwrite=True)
    if theirs and len(results) == 1:
        return calling(theirs[0], city="Oslo")
    if "fits this schema" in messages[0]["content"]:
        return {"content": json.dumps({"city": "Oslo"})}
    return {"content": " ".join(results)}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        reply = {"choices": [{"message": next_turn(request)}], "usage": usage}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


OWN_STEP = "Wrote 2 bytes to made.txt."
