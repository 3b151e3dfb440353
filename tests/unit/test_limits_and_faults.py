"""Sizes that decide where a request goes, and responses that Reeve fails to read."""

import gzip
import json

import pytest

from opencode_reeve.dialects import CHAT, DIALECTS
from opencode_reeve.fallback.skip_reasons import is_too_small
from opencode_reeve.fallback.targets import Target
from opencode_reeve.providers.catalog import Limit, Model
from opencode_reeve.providers.credentials import NO_CREDENTIAL
from opencode_reeve.transport import upstream
from tests.support import wire
from tests.support.provider import ScriptedResponse, says
from tests.unit.test_fallback_loop import run_loop


@pytest.mark.parametrize(
    ("result", "too_small"), [("A digest", False), ("y" * 20_000, True)], ids=["cut", "long"]
)
def test_window_is_compared_with_the_edited_body(result, too_small):
    body = wire.CHAT.request("a")
    body["messages"] += wire.CHAT.tool_use("grep", {}, "x" * 22_000)
    request = CHAT.request(body, wire.CHAT.config_path, json.dumps(body).encode())
    small = Target("p", "b", CHAT, "http://h", NO_CREDENTIAL, Model(limit=Limit(context=3000)))

    request.set_result(request.uses[0], result)

    assert is_too_small(small, request) is too_small


def fail(*arguments):
    raise ValueError("a fault")


def test_fault_in_a_reader_passes_the_response_and_is_logged_once(provider, monkeypatch, caplog):
    stream = wire.CHAT.stream("Hello there", [("read", {"path": "a"})])
    provider.script("a", ScriptedResponse(stream.events))
    monkeypatch.setattr(CHAT.reader, "_read_event", fail)

    client = run_loop(provider, "ab")

    assert (client.status, client.body, provider.models_requested) == (200, stream.body, ["a"])
    assert caplog.text.count("failed to read a response") == 1


def test_fault_in_counting_tokens_costs_only_the_count(api, monkeypatch):
    monkeypatch.setattr(DIALECTS[api.name].reader, "_usage", fail)

    reader = DIALECTS[api.name].read_response(api.stream("Hi").body)

    assert (reader.text, reader.usage) == ("Hi", None)


def test_response_that_inflates_past_the_limit_falls_back(provider, monkeypatch):
    monkeypatch.setattr(upstream, "_MAX_INFLATED_BYTES", 1 << 20)
    packed = gzip.compress(b'{"choices": "' + b"x" * (8 << 20) + b'"}')
    provider.script("a", ScriptedResponse([packed], headers={"content-encoding": "gzip"}))
    provider.script("b", says("From b"))

    assert CHAT.read_response(run_loop(provider, "ab").body).text == "From b"
