"""An MCP server with one tool, whose answer is long."""

import json
import sys

TOOL = {
    "name": "query-docs",
    "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}},
}

for line in sys.stdin:
    message = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "docs", "version": "1"},
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {"content": [{"type": "text", "text": "Call compute twice.\n" * 900}]},
    }
    if "id" in message:
        response = {
            "jsonrpc": "2.0",
            "id": message["id"],
            "result": results.get(message["method"], {}),
        }
        sys.stdout.write(json.dumps(response) + "\n")
        sys.stdout.flush()
