"""An MCP server on standard streams that misbehaves when asked to."""

import json
import os
import sys
import time

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        info = {"name": "test", "version": "1"}
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    elif request["method"] == "tools/list":
        schema = {"type": "object", "properties": {"how": {"type": "string"}}}
        result = {"tools": [{"name": "act.now", "description": "Acts.", "inputSchema": schema}]}
    else:
        how = params.get("arguments", {}).get("how")
        if how == "die":
            sys.exit(1)
        if how == "hang":
            time.sleep(60)
        texts = {
            "flood": "".join(f"{n}\n" for n in range(20000)),
            "environment": json.dumps(dict(os.environ)),
        }
        result = {
            "content": [{"type": "text", "text": texts.get(how, f"did {how}")}],
            "isError": how == "fail",
        }
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
