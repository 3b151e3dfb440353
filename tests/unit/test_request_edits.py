"""A request knows its own edits, and can take them back."""

import json

from hypothesis import given, strategies as st

from opencode_reeve.dialects import DIALECTS, Call
from opencode_reeve.dialects.conversation import Tool
from tests.support.wire import APIS

EDITS = {
    "text": lambda request: request.set_text(next(request.text_parts()), f"{request.edit_count}"),
    "call": lambda request: request.set_call(request.uses[0], Call("other", {"b": 2})),
    "result": lambda request: request.set_result(request.uses[0], "Shorter"),
    "instructions": lambda request: request.add_instructions("Be brief."),
    "tool": lambda request: request.add_tool(Tool("extra", "More.", {"type": "object"})),
    "drop": lambda request: request.drop(request.uses[-1]),
}
edits = st.lists(st.sampled_from(sorted(EDITS)), max_size=4)


def request_of(api):
    body = api.request("m", tools=["read"])
    api.set_system(body, "Rules.")
    history = next(body[key] for key in ("messages", "input", "contents") if key in body)
    for number in range(9):
        history += api.tool_use("read", {"path": str(number)}, "Text")
    content = json.dumps(body).encode()
    return DIALECTS[api.name].request(json.loads(content), api.path("m"), content)


@given(st.sampled_from(APIS), edits, edits)
def test_undo_restores_the_body_and_all_that_is_read_from_it(api, kept, undone):
    request = request_of(api)
    for name in kept:
        EDITS[name](request)
    count, before = request.edit_count, (json.dumps(request.body), len(request.uses))
    conversation = repr(request.conversation)

    for name in undone:
        EDITS[name](request)
    assert (request.edit_count > count) == bool(undone)
    request.undo_edits(keep=count)

    assert (json.dumps(request.body), len(request.uses)) == before
    assert (request.edit_count, repr(request.conversation)) == (count, conversation)


def test_translation_sees_an_edit_made_after_an_earlier_look(api):
    request = request_of(api)
    assert "Shorter" not in repr(request.conversation)

    EDITS["result"](request)

    assert "Shorter" in repr(request.conversation)
