"""Framing, reading and rewriting responses, however their bytes are split."""

import json
import re
from dataclasses import astuple
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from opencode_reeve.dialects import DIALECTS, Answer, Call, Usage, reader
from opencode_reeve.dialects.framing import ArrayFramer
from opencode_reeve.dialects.sse import EventFramer
from opencode_reeve.jsonio import dumps, loads
from tests.support import recordings, wire

SEEK = Call("seek", {"query": 'a "b" \\ é'})
cut_points = st.lists(st.integers(0, 4000), max_size=12)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=8,
)
json_objects = st.dictionaries(st.text(max_size=5), json_values, min_size=1, max_size=3)
apis = st.sampled_from(wire.APIS)


def split(body, cuts):
    ends = [0, *sorted(cut % (len(body) + 1) for cut in cuts), len(body)]
    return [body[start:end] for start, end in pairwise(ends)]


def bytewise(body):
    return [body[at : at + 1] for at in range(len(body))]


def read(dialect, chunks, rewrite=lambda name: False):
    """The reader after the whole body, and the bytes that it let out."""
    reading, out = DIALECTS[dialect].reader(rewrite), b""
    for chunk in [*chunks, None]:
        reading.end() if chunk is None else reading.feed(chunk)
        for call in reading.unsettled():
            call.settle(SEEK if call.whole() else None)
        out += reading.take()
    return reading, out


def facts(reading):
    calls = [(call.name, call.whole()) for call in reading.calls]
    return reading.text, calls, reading.usage, reading.error, reading.finished, reading.has_output


@given(
    st.lists(
        st.lists(st.text("ab{é: ", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=3)
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["data:", "data: "]),
    st.sampled_from(["", ": ping", "event: x", "id: 1"]),
    cut_points,
)
def test_events_are_found_in_any_line_ending_and_split(events, end, field, extra, cuts):
    blocks = [[*filter(None, [extra]), *(field + line for line in lines), ""] for lines in events]
    body = "".join(line + end for block in blocks for line in block).encode()
    framer = EventFramer()

    frames = [frame for chunk in split(body, cuts) if chunk for frame in framer.feed(chunk)]

    assert b"".join(frame.raw for frame in frames) == body
    assert [frame.data.decode() for frame in frames if frame.data] == list(map("\n".join, events))
    assert framer.waiting == 0


@given(st.lists(json_objects), st.sampled_from([None, 2]), cut_points)
def test_array_elements_are_found_in_any_split(elements, indent, cuts):
    body, framer = json.dumps(elements, indent=indent, ensure_ascii=False).encode(), ArrayFramer()

    frames = [frame for chunk in split(body, cuts) for frame in framer.feed(chunk)] + [
        framer.flush()
    ]

    assert b"".join(frame.raw for frame in frames) == body
    assert [json.loads(frame.data) for frame in frames if frame.data] == elements


@given(json_values | st.text(st.characters(categories=["Cs"]), max_size=1) | st.just(10**30))
def test_json_survives_a_round_trip(value):
    assert loads(dumps([value])) == loads(json.dumps([value]).encode()) == [value]


@given(
    apis,
    st.text(max_size=20),
    st.lists(st.tuples(st.sampled_from(["grep", "write"]), json_objects), max_size=3),
    st.booleans(),
    cut_points,
)
def test_rewrite_changes_the_watched_calls_and_nothing_else(api, text, calls, streamed, cuts):
    body = (
        api.stream(text, calls).body if streamed else json.dumps(api.document(text, calls)).encode()
    )

    original, out = read(api.name, split(body, cuts), "grep".__eq__)
    rewritten, _ = read(api.name, [out])

    assert [call.whole() for call in original.calls] == [Call(*call) for call in calls]
    assert [call.whole() for call in rewritten.calls] == [
        SEEK if name == "grep" else Call(name, arguments) for name, arguments in calls
    ]
    assert (rewritten.text, rewritten.usage, rewritten.finished) == (text, original.usage, True)
    ids = re.compile(rb'"(?:call|fc|toolu)_\d+"|c2lnbmVk')
    assert ids.findall(out) == ids.findall(body)
    assert out == body or "grep" in dict(calls)


@given(apis, st.data())
def test_event_with_a_field_of_any_shape_passes_unchanged(api, data):
    events = api.stream("Hello", [("write", {"a": 1})]).events
    at = data.draw(st.integers(0, len(events) - 2))
    head, _, text = events[at].partition(b"data: ")
    holder = payload = json.loads(text)
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(json_values)
    events[at] = head + wire.sse(payload)

    reading, out = read(api.name, events)

    assert out == b"".join(events)
    assert facts(reading)


@given(apis, st.binary(max_size=60), cut_points)
def test_bytes_of_no_known_form_pass_unchanged(api, junk, cuts):
    body = junk + b"\n\n" + api.stream("Hi").body

    assert read(api.name, split(body, cuts))[1] == body


@given(apis, st.text(min_size=1), json_objects, st.booleans())
def test_own_responses_read_back(api, text, arguments, streamed):
    dialect = DIALECTS[api.name]
    answer = Answer(text, Call("grep", arguments), Usage(input=3, cache_read=4, output=5))
    request = dialect.request(api.request("m", streamed), api.path("m", streamed))

    reading, _ = read(api.name, [dialect.response(answer, request)[1]])

    assert facts(reading) == (text, [("grep", answer.call)], answer.usage, None, True, True)


@pytest.mark.parametrize(
    "api", [wire.CHAT, wire.RESPONSES, wire.ANTHROPIC], ids=lambda api: api.name
)
def test_call_cut_off_by_the_token_limit_is_left_as_it_is(api):
    body = api.stream("", [("grep", '{"pattern": "nee')]).body

    assert read(api.name, [body], "grep".__eq__)[1] == body


def chat_pieces(*pieces):
    events = [wire.sse({"choices": [{"delta": {"tool_calls": [piece]}}]}) for piece in pieces]
    return [*events, wire.sse({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})]


def test_interleaved_chat_calls_are_joined_by_index():
    events = chat_pieces(
        {"index": 0, "id": "a", "function": {"name": "grep", "arguments": '{"p":'}},
        {"index": 1, "id": "b", "function": {"name": "write", "arguments": '{"w":'}},
        {"index": 0, "function": {"arguments": "1}"}},
        {"index": 1, "function": {"arguments": "2}"}},
    )

    rewritten, _ = read("chat", [read("chat", events, "grep".__eq__)[1]])

    assert [call.whole() for call in rewritten.calls] == [SEEK, Call("write", {"w": 2})]


def test_chat_calls_with_no_index_are_told_apart_by_id():
    events = chat_pieces(
        *({"id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab")
    )

    assert [call.name for call in read("chat", events)[0].calls] == ["a", "b"]


def test_long_call_after_a_search_is_not_held():
    events = wire.CHAT.stream("", [("grep", {"p": 1}), ("write", {"text": "long"})]).events
    opening = next(at for at, event in enumerate(events) if b"write" in event)
    reading = DIALECTS["chat"].reader("grep".__eq__)

    reading.feed(b"".join(events[: opening + 1]))
    reading.unsettled()[0].settle(None)

    assert reading.take() == b"".join(events[: opening + 1])


def test_event_past_the_size_limit_passes_unread(monkeypatch):
    monkeypatch.setattr(reader, "MAX_FRAME_BYTES", 1000)
    body = wire.sse({"choices": [{"delta": {"content": "x" * 3000}}]})

    reading, out = read("chat", split(body, [500, 1500, 2500]))

    assert (out, reading.unparsed) == (body, True)


@recordings.each(recordings.STREAMS + recordings.FILES)
def test_response_reads_the_same_whole_and_byte_by_byte(file):
    recorded = recordings.load(file)
    dialect, body = recorded["dialect"], recorded["body"].encode()

    (whole, out), (slow, slow_out) = read(dialect, [body]), read(dialect, bytewise(body))

    assert out == slow_out == body
    assert facts(whole) == facts(slow)
    if recorded["status"] == 200:
        assert not whole.unparsed
        assert whole.error if "error" in file.name else whole.finished and whole.has_output
        changed = read(dialect, [body], lambda name: True)[1]
        assert changed == read(dialect, bytewise(body), lambda name: True)[1]
        expected = [SEEK if call.whole() else None for call in whole.calls]
        if "partial-args" in file.name:  # arguments that come as patches are never rewritten
            expected = [call.whole() for call in whole.calls]
        assert [call.whole() for call in read(dialect, [changed])[0].calls] == expected


REASONING = "The glaze notes should say."
CALLS = [Call("grep", {"pattern": r"cone \d+"}), Call("read", {"path": "glazes/céladon.md"})]
# The text, the reasoning and the complete calls, by the first word of a file's name.
CONTENTS = {
    "text": ("The kiln fires at 1,240 °C — cone 7 🔥.", "", []),
    "calls": ("Checking both files.", REASONING, CALLS),
    "truncated": ("", REASONING, []),
    "error": ("The kiln ", "", []),
}


def contents(reading):
    return reading.text, reading.reasoning, [call.whole() for call in reading.calls if call.whole()]


@recordings.each(recordings.STREAMS)
def test_made_up_response_is_understood(file):
    kind, reading = file.stem.partition("-")[0], read(file.parent.name, [file.read_bytes()])[0]

    assert contents(reading) == CONTENTS[kind]
    if kind == "error":
        assert reading.error.message == "The kiln is overloaded."
        return
    assert astuple(reading.usage)[:5] == (20, 100, 0, 30, 8 if kind == "calls" else 0)
    assert reading.stop == ("length" if kind == "truncated" else "stop")
    if kind == "calls":
        assert "bWFkZS11cCBzaWduYXR1cmU=" in json.dumps(reading.reasoning_blocks)


def test_request_holds_the_signatures_of_the_response_before_it(api):
    folder, dialect = recordings.MADE_UP / api.name, DIALECTS[api.name]
    request = dialect.request(loads((folder / "request.json").read_bytes()), api.path("m", True))

    issued = dialect.read_response((folder / "calls.sse").read_bytes()).signatures

    assert set() < set(filter(None, request.signatures())) <= set(issued)


@recordings.needs_recordings
@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("chat/xai-stream-reasoning-tool-call", Usage(1, 290, 0, 222, 196, 0, 0.00013305)),
        ("chat/azure-stream-tool-call", Usage(46, 159, 0, 18)),
        ("chat/deepseek-stream-tool-call-truncated", Usage(99, 256, 0, 16)),
        ("chat/openrouter-stream-parallel-calls", Usage(105, 0, 0, 42, 0, 0, 0.0006825)),
        ("responses/chatgpt-stream-tool-call", Usage(56, 0, 0, 14)),
        ("anthropic/anthropic-stream-parallel-calls-no-args", Usage(700, 0, 0, 70)),
        ("gemini/google-stream-truncated", Usage(15, 0, 0, 24)),
        ("gemini/google-json-array-tool-call", Usage(105, 0, 0, 13)),
    ],
)
def test_recorded_usage(name, usage):
    recorded = recordings.load(f"{name}.json")

    assert read(recorded["dialect"], [recorded["body"].encode()])[0].usage == usage
