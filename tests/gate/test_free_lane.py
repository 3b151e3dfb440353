"""`@free`, through the gate."""

import pytest

from tests.gate.test_tiers import IMAGE, post
from tests.support import catalog
from tests.support.mitmdump import wait_for
from tests.support.provider import error, json_reply, says
from tests.support.wire import CHAT


def entry(name, window=200_000, tools=True, sees=("text",)):
    return {
        "id": name,
        "context_length": window,
        "architecture": {"input_modalities": sees, "output_modalities": ["text"]},
        "supported_parameters": ["tools"] if tools else ["temperature"],
    }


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


@pytest.fixture
def start(new_gate, home, provider):
    def start(listing, chain=("@free", "deepseek/deepseek-flash"), listed=True, **free):
        provider.script(None, lambda seen: listing if seen.method == "GET" else error(503))
        provider.script("deepseek-flash", says("Paid"))
        keys = {
            "OPENROUTER_API_KEY": "sk-or",
            "DEEPSEEK_API_KEY": "sk-d",
            "OPENCODE_API_KEY": "sk-z",
        }
        options = ["--set", f"reeve_catalog={catalog.write(home)}"] if listed else []
        gate = new_gate(*options, env=keys)
        gate.base = {
            "chains": {"free-first": chain},
            "chain_for_model": {"opencode/*": "free-first"},
            "policy": {"cooldown_seconds": 0},
        }
        gate.configure(gate.base | {"free": free})
        gate.start()
        if "@free" in chain:
            wait_for(lambda: "of openrouter" in gate.output, lambda: gate.output)
        return gate

    return start


def tried(gate, provider, content="Hello"):
    provider.seen.clear()
    assert "Paid" in post(gate, "flash", content).text
    return [
        model.removeprefix("lab/").removesuffix(":free") for model in provider.models_asked[:-1]
    ]


def test_models_are_discovered_filtered_and_ordered(start, provider):
    gate = start(json_reply({"data": MODELS}))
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
        gate.configure(gate.base | {"free": free})
        assert tried(gate, provider) == expected


def test_three_failures_take_a_model_out_of_the_lane(start, provider):
    gate = start(json_reply({"data": MODELS}), max=1)

    assert [tried(gate, provider) for _ in range(4)] == [["wide"]] * 3 + [["seeing"]]
    assert "leaves @free for 600 s" in gate.output
    post(gate, "flash", [IMAGE])
    assert provider.models_asked[-1] == "lab/seeing:free"


def test_accounts_daily_limit_cools_its_free_models_alone(start, provider):
    gate = start(json_reply({"data": MODELS}), ["@free", "openrouter/lab/paid"])
    provider.script(None, error(429, "Rate limit exceeded: free-models-per-day", retry_after="900"))
    provider.script("lab/paid", says("Paid"))

    assert [tried(gate, provider) for _ in range(2)] == [["wide"], []]


def test_catalog_serves_when_the_list_fails_and_with_neither_the_paid_targets_do(start, provider):
    assert tried(start(error(500)), provider) == ["listed"]
    gate = start(json_reply(b"<html>"), listed=False)

    assert tried(gate, provider) == []
    assert "no free model is known" in gate.settle().rows()[-1]["detail"]


def test_nobody_is_asked_for_free_models_unless_the_user_wrote_it(start, provider):
    assert tried(start(error(500), ["deepseek/deepseek-flash"]), provider) == []
    assert not any("openrouter" in head for head in provider.tunnels)


def test_zens_free_models_serve_only_opencodes_own_requests_to_zen(start, provider):
    gate = start(json_reply({"data": []}))
    own = {
        "x-opencode-session-id": "ses_1",
        "x-opencode-client": "cli",
        "authorization": "Bearer z",
    }

    def asked(headers):
        provider.seen.clear()
        with gate.client() as http:
            url = "https://opencode.ai/zen/v1/chat/completions"
            http.post(url, json=CHAT.request("paid"), headers=headers)
        return provider.models_asked

    assert asked({}) == ["paid", "deepseek-flash"]
    assert asked(own) == ["paid", "big-pickle", "deepseek-flash"]
    assert provider.seen[1].headers.items() >= own.items()
    provider.seen.clear()
    post(gate, "flash", headers=own)
    assert provider.models_asked == ["deepseek-flash"]
