"""Requests and responses from each API to each other."""

import copy
import json
from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings, strategies as st

from opencode_reeve.dialects import (
    DIALECTS,
    Capabilities,
    Conversation,
    Message,
    UntranslatableError,
)
from opencode_reeve.dialects.conversation import Media, Tool, ToolCall, ToolResult
from opencode_reeve.dialects.translation import ResponseTranslator, translate
from opencode_reeve.jsonio import loads
from opencode_reeve.providers.capabilities import capabilities_of
from opencode_reeve.providers.catalog import Catalog
from opencode_reeve.providers.registry import host_of
from tests.support import catalog, recordings, strict, wire
from tests.unit.test_responses import (
    CALLS,
    contents,
    cut_points,
    json_objects,
    json_values,
    read,
    split,
)

CATALOG = Catalog(json.dumps({k: {"models": v} for k, v in catalog.PROVIDERS.items()}).encode())
PLAIN = Capabilities("m")
apis = st.sampled_from(wire.APIS)
words = st.text('ab é"\n', min_size=1, max_size=6).map(lambda text: f"<{text}>")
media = st.sampled_from([Media("image/png", data="aGk="), Media("application/pdf", data="aGk=")])
call_ids = st.sampled_from(["functions.grep:0", "call_0", "x" * 94, "toolu_01", "é"])


def no_reasoning(call_id):
    return None


@st.composite
def conversations(draw, most_media=1):
    attachments = st.lists(media, max_size=most_media)
    made = Conversation(
        system=draw(st.lists(words, max_size=1)),
        tools=[Tool("read", "Reads.", {"type": "object", "properties": {"a": {"type": "string"}}})],
        tool_choice=draw(st.sampled_from([None, "none", "required"])),
        max_output=draw(st.sampled_from([None, 100, 5000, 10**6])),
        temperature=draw(st.sampled_from([None, 0, 0.5])),
        effort=draw(st.sampled_from([None, "none", "low", "max"])),
        stream=draw(st.booleans()),
    )
    made.add(Message("user", [draw(words), *draw(attachments)]))
    for ids in draw(st.lists(st.lists(call_ids, max_size=3, unique=True), max_size=3)):
        calls = [ToolCall(call_id, "read", draw(json_objects)) for call_id in ids]
        made.add(Message("assistant", [draw(words)], calls))
        results = [ToolResult(call_id, draw(words), draw(attachments)) for call_id in ids]
        made.add(Message("user", draw(st.lists(words, min_size=not ids, max_size=1)), [], results))
    return made


def request_in(api, body, stream=True):
    return DIALECTS[api.name].request(json.loads(json.dumps(body)), api.path("m", stream))


def written(api, conversation):
    body = DIALECTS[api.name].encode(conversation, PLAIN, no_reasoning)
    return request_in(api, body, conversation.stream)


def translated(source, body, target, capabilities=PLAIN):
    return translate(request_in(source, body), DIALECTS[target.name], capabilities, no_reasoning)


def sent_to(host, request):
    dialect = DIALECTS[host.api.name]
    capabilities = capabilities_of(
        host.name, host_of(host.url), host.model, CATALOG.model(host.name, host.model)
    )
    if isinstance(request, dialect.request):
        body = copy.deepcopy(request.body)
        dialect.adapt_history(body, capabilities, lambda signature: False)
        dialect.adapt_settings(body, capabilities)
    else:
        body = translate(request, dialect, capabilities, no_reasoning)
    host.check(body, dialect.headers_for(body, {}))
    return body


@settings(max_examples=40)
@given(conversations(), apis)
def test_nothing_that_was_said_is_lost(conversation, source):
    for target in wire.APIS:
        check_nothing_is_lost(conversation, source, target)


def check_nothing_is_lost(conversation, source, target):
    body = translate(written(source, conversation), DIALECTS[target.name], PLAIN, no_reasoning)

    seen, messages = target.history(body), conversation.messages
    assert seen.system == "".join(conversation.system)
    assert seen.calls == [(call.name, call.arguments) for said in messages for call in said.calls]
    assert [text.strip() for text in seen.results] == [
        result.text for m in messages for result in m.results
    ]
    assert all(
        part in "".join(seen.texts) for m in messages for part in m.content if isinstance(part, str)
    )
    back = request_in(target, body).conversation
    assert sorted(media.mime for media in back.media()) == sorted(
        media.mime for media in conversation.media()
    )
    assert (back.tools, back.tool_choice) == (conversation.tools, conversation.tool_choice)


@settings(max_examples=50)
@given(conversations(most_media=0), apis)
def test_strict_hosts_take_any_conversation_and_the_same_each_time(conversation, source):
    for host in strict.hosts().values():
        first, second = (sent_to(host, written(source, conversation)) for _ in range(2))
        assert first == second


@settings(max_examples=50)
@given(conversations(), apis, st.data())
def test_request_with_a_field_of_any_shape_translates_or_says_why(conversation, source, data):
    holder = body = written(source, conversation).body
    while True:
        key = data.draw(
            st.sampled_from(list(holder if type(holder) is dict else range(len(holder))))
        )
        if not (holder[key] and isinstance(holder[key], dict | list)) or data.draw(st.booleans()):
            break
        holder = holder[key]
    holder[key] = data.draw(json_values)

    for target in wire.APIS:
        try:
            assert json.dumps(translated(source, body, target))
        except UntranslatableError as reason:
            assert str(reason)  # noqa: PT017


@pytest.mark.parametrize("model", strict.hosts())
def test_made_up_request_suits_a_strict_host(api, model):
    host = strict.hosts()[model]
    request = request_in(api, loads((recordings.MADE_UP / api.name / "request.json").read_bytes()))
    assert [attachment.mime for attachment in request.media] == ["image/png"]
    if host.name == "deepseek":  # it takes no images, and Reeve would skip it
        history = request.body[request.HISTORY_KEY]
        next(turn for turn in history if turn["role"] == "user")[request.CONTENT_KEY].pop()

    seen = host.api.history(sent_to(host, request))

    assert seen.system == "You help in a pottery studio."
    assert seen.calls == [(call.name, call.arguments) for call in CALLS]
    assert seen.results == ["notes.md:3: cone 7", "Fire slowly."]


@recordings.needs_recordings
def test_every_recorded_request_suits_every_strict_host():
    count = 0
    for recorded in map(recordings.load, recordings.FILES):
        if not recorded["request"] or recorded["status"] != 200:
            continue
        text = json.dumps(recorded["request"])
        if recorded["dialect"] == "gemini":  # the strict host reads only one of its two spellings
            text = text.replace('"function_call"', '"functionCall"')
            text = text.replace('"function_response"', '"functionResponse"')
        request = DIALECTS[recorded["dialect"]].request(json.loads(text), recorded["url"])
        try:
            calls = [call.name for said in request.conversation.messages for call in said.calls]
        except UntranslatableError as reason:
            assert "only in its own API" in str(reason)  # noqa: PT017
            continue
        for host in strict.hosts().values():
            if not request.server_state_field and not (request.media and host.name == "deepseek"):
                assert [name for name, _ in host.api.history(sent_to(host, request)).calls] == calls
                count += 1
    assert count > 500


@given(
    apis, apis, words, st.lists(json_objects, max_size=3), st.booleans(), st.booleans(), cut_points
)
def test_response_reads_the_same_after_translation(
    source, target, text, inputs, streamed, wanted, cuts
):
    calls, thought = [("read", arguments) for arguments in inputs], wire.Thought("Hm, é.", "c2ln")
    body = source.stream(text, calls, thought).body
    body = body if streamed else json.dumps(source.document(text, calls, thought)).encode()
    reading = DIALECTS[source.name].reader()
    writer = DIALECTS[target.name].writer(request_in(target, {"stream": wanted}, wanted), "m")
    translator, out = ResponseTranslator(reading, writer), b""

    for chunk in split(body, cuts):
        reading.feed(chunk)
        out += translator.take()
    reading.end()
    result = read(target.name, [out + translator.finish()])[0]

    assert (result.text, result.reasoning, result.usage) == (text, thought.text, reading.usage)
    assert [(call.name, call.whole().arguments) for call in result.calls] == calls
    assert (result.finished, result.unparsed, any(map(out.count, [b"c2ln"]))) == (
        True,
        False,
        False,
    )


def translated_response(source, body, target):
    reading = DIALECTS[source.name].reader()
    writer = DIALECTS[target.name].writer(request_in(target, {"stream": True}), "m")
    translator = ResponseTranslator(reading, writer)
    reading.feed(body)
    reading.end()
    return translator.finish()


@recordings.each([file for file in recordings.STREAMS if file.stem != "error"])
def test_made_up_response_reads_the_same_in_every_api(file):
    source, body = DIALECTS[file.parent.name], file.read_bytes()
    original = source.read_response(body)

    for target in wire.APIS:
        result = read(target.name, [translated_response(source, body, target)])[0]
        assert (contents(result), result.stop) == (contents(original), original.stop)
        assert result.usage == replace(original.usage, reported_usd=None)


def test_calls_after_a_text_block_are_numbered_from_zero():
    out = translated_response(
        wire.ANTHROPIC, wire.ANTHROPIC.stream("Hi", [("a", {})] * 2).body, wire.CHAT
    )

    deltas = [json.loads(event[6:])["choices"][0]["delta"] for event in out.split(b"\n\n")[:-2]]
    assert [call["index"] for d in deltas for call in d.get("tool_calls", ()) if "id" in call] == [
        0,
        1,
    ]


def test_text_given_only_in_the_final_object_is_sent_once():
    stream = wire.RESPONSES.stream("Only here")

    assert translated_response(wire.RESPONSES, stream.tail[0], wire.CHAT).count(b"Only here") == 1


def test_arguments_cut_by_the_token_limit_are_not_repaired():
    body = wire.CHAT.stream("", [("grep", '{"pattern": "a')]).body.replace(
        b': "tool_calls"', b': "length"'
    )

    for target in wire.APIS:
        result = read(target.name, [translated_response(wire.CHAT, body, target)])[0]
        assert (result.stop, [call for call in result.calls if call.whole()]) == ("length", [])


def test_schema_keywords_that_gemini_refuses_go_at_any_depth():
    inner = {"$schema": "s", "type": "object", "additionalProperties": False}
    schema = inner | {"properties": {"$schema": {"type": "array", "items": {"anyOf": [inner]}}}}
    body = wire.ANTHROPIC.request("m") | {"tools": [{"name": "t", "input_schema": schema}]}

    (tool,) = translated(wire.ANTHROPIC, body, wire.GEMINI)["tools"][0]["functionDeclarations"]

    items = {"anyOf": [{"type": "object"}]}
    assert tool["parametersJsonSchema"] == {
        "type": "object",
        "properties": {"$schema": {"type": "array", "items": items}},
    }


@pytest.mark.parametrize(
    ("source", "target"), list(permutations(wire.APIS, 2)), ids=lambda api: api.name
)
def test_settings_carry_over(source, target):
    conversation = Conversation(
        messages=[Message("user", ["Hi"])],
        tools=[Tool("read", "", {"type": "object"})],
        max_output=20_000,
        effort="high",
    )
    capabilities = Capabilities("m", output_limit=9000, reasons=True, efforts=("low", "high"))

    def arrived():
        body = DIALECTS[source.name].encode(conversation, capabilities, no_reasoning)
        return request_in(target, translated(source, body, target, capabilities)).conversation

    assert (arrived().effort, arrived().max_output) == ("high", 9000)
    conversation.tool_choice, conversation.forced_tool = "required", "read"
    assert arrived().forced_tool == "read"


def test_call_with_no_result_gets_one_and_a_result_with_no_call_is_kept():
    call, _ = wire.CHAT.tool_use("read", {}, "")
    body = wire.CHAT.request("m")
    body["messages"] += [call, {"role": "tool", "tool_call_id": "other", "content": "Stray"}]

    seen = wire.ANTHROPIC.history(translated(wire.CHAT, body, wire.ANTHROPIC))

    assert (seen.results, "Stray" in seen.texts[-1]) == (["(no result)"], True)


def test_call_with_a_lost_piece_is_not_completed(api):
    events = wire.CHAT.stream("", [("bash", {"command": "rm -r build/old/tmp/files"})]).events
    lost = next(at for at, event in enumerate(events) if b"old" in event)
    events[lost] = b"data: {]\n\n"
    reader, request = DIALECTS["chat"].reader(), request_in(api, api.request("m"))
    translator = ResponseTranslator(reader, DIALECTS[api.name].writer(request, "m"))

    reader.feed(b"".join(events))

    assert translator.take() == b""
