"""A request falls back to another provider, which may speak another API."""

import hashlib
import json
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest

from tests.support.client import NO_COOLDOWN, SPARE_KEY
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.wire import ANTHROPIC, API_PAIRS, CHAT, GEMINI, RESPONSES, TOKENS


@pytest.fixture(params=API_PAIRS, ids=lambda pair: f"{pair[0].name}-{pair[1].name}")
def across(request, new_client, provider):
    """The model `a` is rate-limited, and is followed by `b` and `c`, which speak another API."""
    own, other = request.param
    provider.script("a", error(429, "From a"))
    return new_client(own).translate_to(other, cooldown_seconds=0)


def test_translated_reply_streams_live_and_has_the_targets_row(across, provider):
    stream, go_on = across.target.stream("Hello there"), threading.Event()
    provider.script(
        "b",
        ScriptedResponse([*stream.head, stream.output[0], go_on, *stream.output[1:], *stream.tail]),
    )

    reply = across.open()
    chunks = reply.iter_raw()

    assert b"Hello t" in next(chunks)
    go_on.set()
    assert b"here" in b"".join(chunks)
    assert reply.headers["x-reeve-fallback"] == f"2/{across.spare}/b"
    assert SPARE_KEY in provider.seen[-1].headers[across.target.key_header]
    assert "client-secret" not in json.dumps(provider.seen[-1].headers)
    row = across.gate.rows(2)[1]
    assert (row["asked"], row["model"]) == (f"{across.main}/a", "b")
    assert (row["dialect"], row["tokens"]) == (across.target.name, TOKENS)


def test_translation_ends_though_the_provider_keeps_its_stream_open(chat, provider):
    spare = {"base_url": provider.url, "path": ANTHROPIC.config_path}
    provider.script("a", error(429))
    provider.script("b", ScriptedResponse([*ANTHROPIC.stream("Hi").events, HANG]))

    assert chat.chain("b", providers={chat.spare: spare}).post().text.endswith("[DONE]\n\n")


def test_within_one_api_only_what_the_target_needs_changes(gate, provider):
    gate.configure({"chains": {"c": ["acme/one"]}, "chain_for_model": {"groq/*": "c"}})
    provider.script(None, error(503))
    provider.script("one", says("Hi"))
    body = CHAT.request("gpt-oss", tools=["read"]) | {"max_tokens": 64_000, "seed": 7, "x": [1]}
    body["messages"] += CHAT.tool_use("read", {"path": "a"}, "Text")

    with gate.client() as http:
        http.post("https://api.groq.com/openai/v1/chat/completions", json=body)

    assert provider.seen[1].body == body | {"model": "one", "max_tokens": 8192}
    assert provider.seen[1].host == "acme.example.test"
    assert provider.seen[1].headers["authorization"] == "Bearer sk-acme-secret"
    assert gate.rows(2)[1]["cost_usd"] == pytest.approx((100 * 2 + 20 * 10) / 1e6)


def test_catalog_rules_targets_out_with_the_reason(gate, provider):
    refs = [f"deepseek/{model}" for model in ("old", "toolless", "tiny")] + [
        "google/gemini-3.5-flash"
    ]
    gate.configure({"chains": {"c": refs}, "chain_for_model": {"openai/*": "c"}})
    provider.script(None, error(503))
    body = RESPONSES.request("gpt-5.2", tools=["read"], text="word " * 500)
    body["tools"].append({"type": "web_search"})

    with gate.client() as http:
        assert http.post("https://api.openai.com/v1/responses", json=body).status_code == 503

    assert provider.models_requested == ["gpt-5.2"]
    for reason in ("no longer served", "calls no tools", "100 tokens is too small", "web_search"):
        assert reason in gate.rows(1)[0]["detail"]


def test_opencode_go_gets_a_stable_session_and_no_forged_header(gate, provider):
    go = {"opencode-go": {"key": "sk-go-secret"}}
    gate.configure(
        NO_COOLDOWN
        | {
            "providers": go,
            "chains": {"c": ["opencode-go/m"]},
            "chain_for_model": {"google/*": "c"},
        }
    )
    provider.script(None, error(503))
    provider.script("m", says("Hi"))
    url = "https://generativelanguage.googleapis.com" + GEMINI.path("g")

    with gate.client() as http:
        for headers in ({}, {}, {"x-opencode-session-id": "ses_1"}):
            http.post(url, json=GEMINI.request("g"), headers=headers).raise_for_status()

    one, two, three = (seen.headers for seen in provider.seen if seen.model == "m")
    assert one["x-opencode-session"] == two["x-opencode-session"]
    assert three["x-opencode-session"] == "ses_1"
    assert one["user-agent"] == f"python-httpx/{httpx.__version__}"


def test_keys_rotate_when_one_is_spent_and_not_when_the_model_is_down(chat, provider):
    spare = {"base_url": provider.url, "key": ["sk-one", "env.UNSET", "sk-two", "sk-three"]}
    provider.script("a", error(429))
    provider.script("b", error(429), error(402), says("Hi"), says("Hi"), error(500))
    chat.chain("b", providers={chat.spare: spare}, max_fallback_attempts=2)

    assert [chat.post().status_code for _ in range(3)] == [200, 200, 429]

    keys = [seen.headers["authorization"][10:] for seen in provider.seen if seen.model == "b"]
    assert keys == ["one", "two", "three", "three", "three"]
    assert chat.gate.rows(4)[2]["key"] == f"{chat.spare}:literal3"


@pytest.mark.parametrize("token", ["ya29.secret", "gho_secret"])
def test_oauth_token_is_never_another_targets_credential(chat, provider, token):
    provider.script("a", error(429))
    provider.script("other", says("Hi"))

    chat.chain(f"{chat.main}/other").post(headers={"authorization": f"Bearer {token}"})

    assert [token in str(seen.headers) for seen in provider.seen] == [True, False]


@pytest.mark.parametrize("session", ["unrelated", None])
def test_fallback_does_not_change_another_session_with_the_same_opening(gate, provider, session):
    gate.configure(
        NO_COOLDOWN | {"chains": {"c": ["groq/gpt-oss"]}, "chain_for_model": {"deepseek/*": "c"}}
    )
    provider.script("deepseek-v4-pro", error(503), error(400))
    provider.script("gpt-oss", says("Hi", [("read", {"path": "a"})]))
    url, body = "https://api.deepseek.com/chat/completions", CHAT.request("deepseek-v4-pro")

    with gate.client() as http:
        http.post(url, json=body, headers={"x-opencode-session-id": "fell back"}).raise_for_status()
        body["messages"] += CHAT.tool_use("read", {"path": "a"}, "Text")
        content = json.dumps(body).replace('"call_', '"' + "long" * 12).encode()
        headers = {"x-opencode-session-id": session} if session else {}
        reply = http.post(url, content=content, headers=headers)

    assert (reply.status_code, provider.seen[2].raw) == (400, content)


def test_notes_of_the_first_release_still_keep_a_foreign_signature_out(
    in_process_gate, home, provider
):
    def hash_of(text):
        return hashlib.sha256(text.encode()).hexdigest()[:24]

    notes = {"moved": True, f"issuer {hash_of('c2lnbmVk')}": "minimax::anthropic:"}
    (home / ".reeve").mkdir()
    with closing(sqlite3.connect(home / ".reeve" / "state.db")) as db, db:
        db.execute("CREATE TABLE notes (shelf, key, value, expires, PRIMARY KEY (shelf, key))")
        for key, value in notes.items():
            row = hash_of("Go on"), key, json.dumps(value).encode()
            db.execute("INSERT INTO notes VALUES (?, ?, ?, NULL)", row)
    body = ANTHROPIC.request("a", text="Go on")
    body["messages"] += ANTHROPIC.tool_use("read", {"path": "a"}, "Text")
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    body["messages"][-2]["content"].insert(0, thinking)
    provider.script("a", says("Hi"))

    with in_process_gate.start().client(headers={"x-opencode-session-id": "fork"}) as http:
        http.post("https://api.anthropic.com/v1/messages", json=body).raise_for_status()

    assert b"c2lnbmVk" not in provider.seen[0].raw
