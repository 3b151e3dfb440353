"""A scripted provider with three models: one rate-limited, one that searches, one that digests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ...dialects import CHAT, Answer, Call, Request, Usage
from ...jsonio import Json, dumps, loads

SEARCH = Call("grep", {"pattern": "retry_limit"})

_NOTE = """\
Finding: every job reads retry_limit from its settings.
Sources: job_00.py:12 passes it to the scheduler.
Next: read job_00.py."""


def catalog(url: str) -> Json:
    """Entries in the form of models.dev's, with prices made up for the demo."""
    prices = {"large": (3, 15), "spare": (1, 5), "small": (0.1, 0.5)}
    chat_model = {"tool_call": True, "modalities": {"output": ["text"]}}
    models = {
        name: chat_model | {"family": name, "cost": {"input": read, "output": written}}
        for name, (read, written) in prices.items()
    }
    return {"acme": {"api": url, "models": models}}


def start(port: int) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        request = CHAT.request(loads(body), self.path)
        if request.model == "large":
            error = {"error": {"code": "rate_limit_exceeded", "message": "Rate limit reached."}}
            status, kind, content = 429, "application/json", dumps(error)
        else:
            status, (kind, content) = 200, CHAT.response(_answer(request, len(body)), request)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass


def _answer(request: Request, size: int) -> Answer:
    usage = Usage(input=size // 4, output=40)
    if request.model == "small":
        return Answer(_NOTE, usage=usage)
    if uses := request.tool_uses():
        seen = f"I see my {uses[-1].name} call, and a result of {len(uses[-1].result or '')} bytes."
        return Answer(seen, usage=usage)
    if SEARCH.name in request.tools():
        return Answer(call=SEARCH, usage=usage)
    return Answer(f"Hello from {request.model}.", usage=usage)
