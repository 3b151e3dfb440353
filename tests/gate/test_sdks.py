"""The providers' SDKs read each kind of response that Reeve changes or makes."""

import json

import pytest

from opencode_reeve.dialects import DIALECTS, Call
from tests.support import recordings, sdks
from tests.support.client import summary
from tests.support.mitmdump import closed_port
from tests.support.plugin import ScriptedOpencode
from tests.support.provider import HANG, RESET, ScriptedResponse, error, says
from tests.support.wire import API_PAIRS, GEMINI

GREP = ("grep", {"pattern": 'def "é" @route', "path": "src"})
WRITE = ("write", {"path": "a.txt", "content": "hello"})
WITH_SEEK = ["grep", "glob", "write", "webfetch", "raven_seek"]
streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture
def gate(in_process_gate):
    """What an SDK makes of Reeve's output does not depend on the proxy."""
    return in_process_gate.start()


def ask(client, **options):
    return sdks.ask(client.api, client.base_url, client.gate, "a", **options)


def test_sdk_reads_reeves_own_error_when_nothing_answers(client):
    client.base_url = f"http://127.0.0.1:{closed_port()}"

    with pytest.raises(sdks.ERRORS, match="cannot connect"):
        ask(client.chain())


@pytest.mark.parametrize("ending", ["reset", "close", "half an event", "error", "stall"])
def test_failure_after_output_is_never_spliced(client, provider, ending):
    stream = client.api.stream("The first half")
    last = {
        "reset": [RESET],
        "close": [],
        "half an event": [stream.output[1][:30]],
        "error": [client.api.error_event()],
        "stall": [HANG],
    }[ending]
    provider.script("a", ScriptedResponse([*stream.head, stream.output[0], 0.05, *last]))
    provider.script("b", says("From b"))
    client.chain("b", stream_idle_ms=400, cooldown_seconds=0)

    with pytest.raises(sdks.ERRORS, match="failed in mid-response"):
        ask(client)
    assert provider.models_requested == ["a"]

    assert ask(client).text == "From b"
    assert summary(client.gate, 2) == [(1, "a", "error"), (1, "b", "ok")]
    assert client.gate.rows()[0]["detail"].endswith("after output")


@pytest.fixture(params=API_PAIRS, ids=lambda pair: f"{pair[0].name}-{pair[1].name}")
def across(request, new_client, provider):
    """The model `a` is rate-limited, and is followed by `b` and `c`, which speak another API."""
    own, other = request.param
    provider.script("a", error(429, "From a"))
    return new_client(own).translate_to(other, cooldown_seconds=0)


def test_failures_of_a_translated_target(across, provider):
    stream = across.target.stream("The first half")
    provider.script("c", says("From c"))
    for unseen in (
        error(400, "No such field"),
        ScriptedResponse([*stream.head, across.target.error_event()]),
        ScriptedResponse(across.target.stream("").events),
        ScriptedResponse([b"<html>Sign in to this network</html>", HANG]),
    ):
        provider.script("b", unseen)
        assert ask(across).text == "From c"

    provider.script(None, error(500, "From a fallback"))
    del provider.scripts["b"], provider.scripts["c"]
    assert across.post().content == error(429, "From a").steps[0]

    for ending in ([RESET], [], [across.target.error_event()], [b"data: {]\n\n", *stream.tail]):
        for model in "bc":
            provider.script(
                model, ScriptedResponse([*stream.head, stream.output[0], 0.03, *ending])
            )
        with pytest.raises(sdks.ERRORS, match="failed in mid-response"):
            ask(across)


def test_search_in_a_translated_response_is_still_redirected(across, provider):
    provider.script("b", says("Hm.", [("grep", {"pattern": "x"}), ("read", {"path": "a"})]))

    for stream in (True, False):
        read = ask(across, tools=["grep", "read", "raven_seek"], stream=stream)
        assert [name for name, _ in read.calls] == ["raven_seek", "read"]


@recordings.needs_recordings
def test_sdks_read_every_recording_translated(across, provider):
    provider.script("c", error(400))
    files = [file for file in recordings.FILES if file.parent.name == across.target.name]
    # Errors come last, as some cool their target for minutes.
    for file in sorted(files, key=lambda file: "error" in file.name):
        recorded = recordings.load(file)
        body, original = recorded["body"].encode(), DIALECTS[across.target.name].reader()
        original.feed(body)
        original.end()
        provider.script("b", ScriptedResponse([body[:999], body[999:]], recorded["status"], {}))
        if recorded["status"] != 200 or original.error:
            with pytest.raises(sdks.ERRORS, match=r"From a|failed in mid-response"):
                ask(across)
            continue
        calls = [(call.name, (call.whole() or Call("", {})).arguments) for call in original.calls]
        stop = None if original.stop == "stop" else original.stop
        for stream in (True, False):
            read = ask(across, stream=stream, stop=stop)

            assert read.text == original.text, file.name
            assert read.calls == calls or stop == "length", file.name
            assert len(set(read.call_ids)) == len(read.calls) or across.api is GEMINI
            assert not original.usage or read.usage == (
                original.usage.prompt,
                original.usage.output,
            )


@pytest.fixture
def opencode(chat, tmp_path):
    return ScriptedOpencode(chat.chain(), tmp_path, chat.main)


@streamed_or_not
def test_direct_route_rewrites_only_the_searches(client, provider, stream):
    calls = [GREP, WRITE, ("Glob", {"pattern": "*.py"})]
    provider.script("a", says("Looking.", calls))
    client.chain("b")

    read = ask(client, stream=stream, tools=WITH_SEEK)

    assert read.text == "Looking."
    assert [name for name, _ in read.calls] == ["raven_seek", "write", "raven_seek"]
    assert read.calls[1] == WRITE
    assert list(read.calls[0][1]) == ["query"]
    assert json.loads(read.calls[0][1]["query"].partition(" grep ")[2]) == GREP[1]
    assert all(read.call_ids)
    (row,) = client.gate.rows(1)
    assert row["tools"] == ["grep", "write", "Glob"]
    assert row["redirects"] == [
        {"tool": "grep", "route": "direct"},
        {"tool": "Glob", "route": "direct"},
    ]


@streamed_or_not
def test_sdks_read_reeves_own_responses(new_client, opencode, provider, api, stream):
    prompt = opencode.turn(GREP)[1]["prompt"]
    assert "@" not in prompt
    client = new_client(api)
    start = api.request("a", text=prompt)
    key = next(key for key in ("messages", "input", "contents") if key in start)

    def subagent_asks(*later):
        history = {key: [*start[key], *later]}
        return sdks.ask(
            api,
            client.base_url,
            client.gate,
            "a",
            stream=stream,
            tools=["grep"],
            headers=opencode.subagent,
            history=history,
        )

    assert subagent_asks().calls == [GREP]
    assert "\nNo files found ✓\n" in subagent_asks(*api.tool_use(*GREP, "No files found ✓")).text
    assert len(provider.seen) == 1
    assert [(row["provider"], row["kind"]) for row in client.gate.rows(3)[1:]] == [
        ("reeve", "raven")
    ] * 2
