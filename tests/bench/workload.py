"""Requests shaped like opencode's, and the replies that the provider gives."""

import json

from opencode_reeve.dialects import Call
from opencode_reeve.raven.encoding import WrappedResult, prompt_for
from tests.support.wire import APIS

FIRST_TOKEN = b"Tok0000"
PACED_EVENTS = 100  # at 50 a second
_EVENTS = {"short": 5, "burst": 2000}
REPLIES = {
    (api, name): api.stream("".join(f"Tok{number:04}" for number in range(events)))
    for api in APIS
    for name, events in _EVENTS.items()
}

_TOOLS = ("bash", "edit", "glob", "grep", "read", "skill", "task", "todowrite", "webfetch", "write")
_CODE = '    if naïve.count("x") > limit:  # why\n'


def catalog():
    """As large as models.dev's: 5 MB, in 233 providers."""
    model = {"description": "x" * 700, "cost": {"input": 3, "output": 15}}
    models = {"model": model} | {f"model-{number}": model for number in range(27)}
    return {name: {"models": models} for name in ("main", "up-chat", *map(str, range(232)))}


def last_token(reply):
    return b"Tok%04d" % (_EVENTS[reply] - 1)


def request_body(api, size, project, model="model", reply="short"):
    """A system prompt, ten tools, and 1 KB tool results, of which every fifth was carried."""
    body = api.request(model, tools=_TOOLS, text=f"Reply: {reply}. To {model}.")
    key = next(key for key in ("messages", "input", "contents") if key in body)
    rules = "Follow the conventions of the project.\n" * min(size // 200, 250)
    api.set_system(body, f"You are opencode.\n{rules}<env>\n  Working directory: {project}\n</env>")
    length, number = len(json.dumps(body)), 0
    while length < size:
        if number % 5:
            use = api.tool_use("read", {"path": f"src/file_{number}.py"}, _CODE * 24)
        else:
            prompt = prompt_for(Call("grep", {"pattern": f"name_{number}"}))
            order = {"description": "raven_seek", "prompt": prompt, "subagent_type": "explore"}
            use = api.tool_use("task", order, WrappedResult(_CODE * 24).as_text())
        body[key] += use
        length, number = length + len(json.dumps(use)), number + 1
    return json.dumps(body, ensure_ascii=False).encode()
