"""`@free`, through the gate."""

import pytest

from tests.support.client import NO_COOLDOWN, post_to_tier
from tests.support.mitmdump import wait_for
from tests.support.provider import error, json_response, says
from tests.support.wire import CHAT

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


def entry(name, window=200_000, tools=True, sees=("text",)):
    return {
        "id": name,
        "context_length": window,
        "architecture": {"input_modalities": sees, "output_modalities": ["text"]},
        "supported_parameters": ["tools"] if tools else ["temperature"],
    }


FREE_FIRST = ("@free", "deepseek/deepseek-flash")
MODELS = [
    entry("lab/wide:free", 900_000),
    entry("lab/seeing:free", 400_000, sees=("text", "image")),
    entry("lab/third:free", 300_000),
    entry("lab/fourth:free"),
    entry("lab/narrow:free", 8000),
    entry("lab/toolless:free", 999_000, tools=False),
    entry("lab/costly", 999_000),
    {"id": "lab/undescribed:free"},
    {"id": 7},
]


def settings(chain=FREE_FIRST, **free):
    chains = {"chains": {"free-first": chain}, "chain_for_model": {"opencode/*": "free-first"}}
    return NO_COOLDOWN | chains | {"free": free}


@pytest.fixture
def start(in_process_gate, provider, monkeypatch):
    """Starts a gate, for which `listing` is OpenRouter's response to a request for its models."""
    monkeypatch.setenv("OPENCODE_API_KEY", "sk-z")
    gate = in_process_gate

    def start(listing, chain=FREE_FIRST, catalog=None, **free):
        provider.script(None, lambda seen: listing if seen.method == "GET" else error(503))
        provider.script("deepseek-flash", says("Paid"))
        gate.stop().configure(settings(chain, **free))
        before = gate.output.count("of openrouter")
        gate.start(catalog=catalog, poll_seconds=0.02)
        if "@free" in chain:
            wait_for(lambda: gate.output.count("of openrouter") > before, lambda: gate.output)
        return gate

    return start


def tried(gate, provider, content="Hello"):
    provider.seen.clear()
    assert "Paid" in post_to_tier(gate, "flash", content).text
    *free, _ = (seen.model for seen in provider.seen if seen.method == "POST")
    return [model.removeprefix("lab/").removesuffix(":free") for model in free]


def test_models_are_discovered_filtered_and_ordered(start, provider):
    gate = start(json_response({"data": MODELS}))
    assert (provider.seen[0].path, provider.seen[0].host) == ("/api/v1/models", "openrouter.ai")
    assert "authorization" not in provider.seen[0].headers

    assert tried(gate, provider) == ["wide", "seeing", "third"]
    for free, expected in (
        ({"max": 99, "deny": ["lab/wide:free", "*third*"]}, ["seeing", "fourth"]),
        ({"max": 2, "prefer": ["openrouter/lab/fourth:free"]}, ["fourth", "wide"]),
        ({"require_image": True}, ["seeing"]),
        ({"enabled": False}, []),
        ({"providers": ["deepseek"], "static": {"deepseek": ["own"]}}, ["own"]),
    ):
        gate.configure(settings(**free))
        assert tried(gate, provider) == expected


def test_three_failures_take_a_model_out_of_the_pool(start, provider):
    gate = start(json_response({"data": MODELS}), max=1)

    assert [tried(gate, provider) for _ in range(4)] == [["wide"]] * 3 + [["seeing"]]
    assert "leaves @free for 600 s" in gate.output
    post_to_tier(gate, "flash", [IMAGE])
    assert provider.models_requested[-1] == "lab/seeing:free"


def test_accounts_daily_limit_cools_its_free_models_alone(start, provider):
    gate = start(json_response({"data": MODELS}), ["@free", "openrouter/lab/paid"])
    provider.script(None, error(429, "Rate limit exceeded: free-models-per-day", retry_after="900"))
    provider.script("lab/paid", says("Paid"))

    assert [tried(gate, provider) for _ in range(2)] == [["wide"], []]


def test_catalog_serves_when_the_list_fails_and_with_neither_the_paid_targets_do(start, provider):
    assert tried(start(error(500)), provider) == ["listed"]
    gate = start(json_response(b"<html>"), catalog="")

    assert tried(gate, provider) == []
    assert "no free model is known" in gate.settle().rows()[-1]["detail"]


def test_nobody_is_asked_for_free_models_unless_the_user_wrote_it(start, provider):
    assert tried(start(error(500), ["deepseek/deepseek-flash"]), provider) == []
    assert not any("openrouter" in head for head in provider.tunnels)


def test_zens_free_models_serve_only_opencodes_own_requests_to_zen(start, provider):
    gate = start(json_response({"data": []}))
    own = {
        "x-opencode-session-id": "ses_1",
        "x-opencode-client": "cli",
        "authorization": "Bearer z",
    }

    def requested(headers):
        provider.seen.clear()
        with gate.client() as http:
            url = "https://opencode.ai/zen/v1/chat/completions"
            http.post(url, json=CHAT.request("paid"), headers=headers)
        return provider.models_requested

    assert requested({}) == ["paid", "deepseek-flash"]
    assert requested(own) == ["paid", "big-pickle", "deepseek-flash"]
    assert provider.seen[1].headers.items() >= own.items()
    provider.seen.clear()
    post_to_tier(gate, "flash", headers=own)
    assert provider.models_requested == ["deepseek-flash"]


def test_model_returns_to_the_pool_after_a_cooldown_that_doubles(start, provider):
    gate = start(json_response({"data": MODELS[:1]}))
    for _ in range(3):
        tried(gate, provider)

    def tried_after(seconds):
        gate.clock.now += seconds
        return tried(gate, provider)

    assert [tried_after(seconds) for seconds in (599, 2, 1199, 2)] == [[], ["wide"], [], ["wide"]]


def test_list_is_fetched_again_when_it_is_due(start, provider):
    gate = start(
        json_response({"data": MODELS[:1]}), refresh_seconds=3600, failure_threshold=10_000
    )
    newer = json_response({"data": MODELS[1:2]})
    provider.script(None, lambda seen: newer if seen.method == "GET" else error(503))
    assert tried(gate, provider) == ["wide"]

    gate.clock.now += 3601

    wait_for(lambda: tried(gate, provider) == ["seeing"], "the newer list")
