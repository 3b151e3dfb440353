"""A conversation changes provider and changes back, between hosts as strict as real ones."""

import hashlib
import json
import sqlite3
import threading
from contextlib import closing
from itertools import count

import httpx
import pytest

from opencode_reeve.dialects import DIALECTS, Call
from tests.gate.conftest import SPARE_KEY
from tests.support import catalog, recordings, sdks, strict
from tests.support.conversing import Conversation
from tests.support.provider import HANG, RESET, Reply, error, says
from tests.support.wire import ANTHROPIC, APIS, CHAT, GEMINI, RESPONSES, TOKENS

_openings = count()
SETTINGS = {
    "claude-sonnet-4-5": {
        "max_tokens": 20_000,
        "thinking": {"type": "enabled", "budget_tokens": 16_000},
        "system": [
            {
                "type": "text",
                "text": "Be brief.",
                "cache_control": {"type": "ephemeral", "ttl": "1h"},
            }
        ],
    },
    "gpt-5.2": {
        "reasoning": {"effort": "medium"},
        "include": ["reasoning.encrypted_content"],
        "store": False,
        "max_output_tokens": 100_000,
    },
    "gemini-3.5-flash": {},
    "deepseek-v4-pro": {"max_tokens": 300_000, "temperature": 0.3, "reasoning_effort": "high"},
    "mistral-large": {},
}
OTHERS = [(client, target) for client in APIS for target in APIS if client is not target]


def reads(step):
    return [("read", {"path": f"{step}-é.py"}), ("read", {"path": f"{step}-b.py"})]


def talk(gate, host):
    opening = f"Task {next(_openings)}"
    return Conversation(host.api, host.url, gate, host.model, opening, **SETTINGS[host.model])


def take_turns(conversation, provider, first, turns, start=0, **options):
    for step, host in enumerate(turns, start):
        provider.script(first.model, error(503))
        provider.script(host.model, host.says(f"Step {step}.", reads(step)))
        try:
            read = conversation.step(**options)
        finally:
            assert host.refusals == []
        assert (read.text, read.calls) == (f"Step {step}.", reads(step))
        history = provider.seen[-1].history
        assert history.calls == [call for earlier in range(step) for call in reads(earlier)]
        assert history.results == [f"Text of {it['path']}" for _, it in history.calls]


@pytest.mark.parametrize("asked", SETTINGS)
def test_conversation_moves_to_any_host_and_back(world, provider, asked):
    for number, other in enumerate(sorted(set(strict.hosts()) - {asked})):
        hosts = strict.hosts()
        first, second = hosts[asked], hosts[other]
        if first.name == second.name:
            second.issued = first.issued
        world.settings(chains={"c": [second.ref]}, chain_for_model={first.ref: "c"})
        conversation, stream = talk(world, first), bool(number % 2)

        take_turns(conversation, provider, first, [first, second, second, first], stream=stream)
        assert first.own_thoughts_seen >= bool(first.issued), "its own reasoning was dropped"
        conversation.say("Thanks. More?")
        take_turns(conversation, provider, first, [first, second], start=4, stream=not stream)

        if len(second.issued) > 1 and first.name != second.name:
            assert second.own_thoughts_seen == len(second.issued) - 1, second.name
        assert (
            f"sk-{second.name}-secret" in str(provider.seen[-1].headers)
            or first.name == second.name
        )


def test_way_back_holds_after_a_restart_and_in_a_forked_session(new_gate, home, provider):
    hosts = strict.hosts()
    first, second = hosts["claude-sonnet-4-5"], hosts["MiniMax-M3"]
    gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}", env=strict.KEYS)
    chain = {"chains": {"c": [second.ref]}, "chain_for_model": {"*": "c"}}
    gate.configure(chain | {"policy": {"cooldown_seconds": 0}})
    conversation = talk(gate.start(), first)
    take_turns(conversation, provider, first, [second], headers={"x-opencode-session-id": "one"})

    gate.stop()
    gate.start()

    take_turns(conversation, provider, first, [first], 1, headers={"x-opencode-session-id": "fork"})
    assert (home / ".reeve" / "state.db").stat().st_mode & 0o077 == 0


@pytest.fixture(params=OTHERS, ids=lambda pair: f"{pair[0].name}-{pair[1].name}")
def across(request, make_setup, provider):
    """The model `a` is rate-limited, and is followed by `b` and `c`, which speak another API."""
    client, target = request.param
    setup = make_setup(client)
    spare = {"base_url": provider.url, "path": target.config_path, "key": "env.SPARE_KEY"}
    setup.target = target
    setup.chain("b", "c", providers={setup.spare: spare}, cooldown_seconds=0, stream_idle_ms=3000)
    setup.ask = lambda **more: sdks.ask(client, setup.base_url, setup.gate.url, "a", **more)
    provider.script("a", error(429, "From a"))
    return setup


def test_translated_reply_streams_live_and_has_the_targets_row(across, provider):
    stream, go_on = across.target.stream("Hello there"), threading.Event()
    provider.script(
        "b", Reply([*stream.head, stream.output[0], go_on, *stream.output[1:], *stream.tail])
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


def test_failures_of_a_translated_target(across, provider):
    stream = across.target.stream("The first half")
    provider.script("c", says("From c"))
    for unseen in (
        error(400, "No such field"),
        Reply([*stream.head, across.target.error_event()]),
        Reply(across.target.stream("").events),
        Reply([b"<html>Sign in to this network</html>", HANG]),
    ):
        provider.script("b", unseen)
        assert across.ask().text == "From c"

    provider.script(None, error(500, "From a fallback"))
    del provider.scripts["b"], provider.scripts["c"]
    assert across.post().content == error(429, "From a").steps[0]

    for ending in ([RESET], [], [across.target.error_event()], [b"data: {]\n\n", *stream.tail]):
        for model in "bc":
            provider.script(model, Reply([*stream.head, stream.output[0], 0.03, *ending]))
        with pytest.raises(sdks.ERRORS, match="failed in mid-response"):
            across.ask()


def test_search_in_a_translated_reply_is_still_redirected(across, provider):
    provider.script("b", says("Hm.", [("grep", {"pattern": "x"}), ("read", {"path": "a"})]))

    for stream in (True, False):
        read = across.ask(tools=["grep", "read", "raven_seek"], stream=stream)
        assert [name for name, _ in read.calls] == ["raven_seek", "read"]


def test_translation_ends_though_the_provider_keeps_its_stream_open(chat, provider):
    spare = {"base_url": provider.url, "path": ANTHROPIC.config_path}
    provider.script("a", error(429))
    provider.script("b", Reply([*ANTHROPIC.stream("Hi").events, HANG]))

    assert chat.chain("b", providers={chat.spare: spare}).post().text.endswith("[DONE]\n\n")


def test_within_one_api_only_what_the_target_needs_changes(world, provider):
    world.settings(chains={"c": ["acme/one"]}, chain_for_model={"groq/*": "c"})
    provider.script(None, error(503))
    provider.script("one", says("Hi"))
    body = CHAT.request("gpt-oss", tools=["read"]) | {"max_tokens": 64_000, "seed": 7, "x": [1]}
    body["messages"] += CHAT.tool_use("read", {"path": "a"}, "Text")

    with world.client() as http:
        http.post("https://api.groq.com/openai/v1/chat/completions", json=body)

    assert provider.seen[1].body == body | {"model": "one", "max_tokens": 8192}
    assert provider.seen[1].host == "acme.example.test"
    assert provider.seen[1].headers["authorization"] == "Bearer sk-acme-secret"
    assert world.rows(2)[1]["cost_usd"] == pytest.approx((100 * 2 + 20 * 10) / 1e6)


def test_catalog_rules_targets_out_with_the_reason(world, provider):
    refs = [f"deepseek/{it}" for it in ("old", "toolless", "tiny")] + ["google/gemini-3.5-flash"]
    world.settings(chains={"c": refs}, chain_for_model={"openai/*": "c"})
    provider.script(None, error(503))
    body = RESPONSES.request("gpt-5.2", tools=["read"], text="word " * 500)
    body["tools"].append({"type": "web_search"})

    with world.client() as http:
        assert http.post("https://api.openai.com/v1/responses", json=body).status_code == 503

    assert provider.models_asked == ["gpt-5.2"]
    for reason in ("no longer served", "calls no tools", "100 tokens is too small", "web_search"):
        assert reason in world.rows(1)[0]["detail"]


def test_opencode_go_gets_a_stable_session_and_no_forged_header(world, provider):
    go = {"opencode-go": {"key": "sk-go-secret"}}
    world.settings(providers=go, chains={"c": ["opencode-go/m"]}, chain_for_model={"google/*": "c"})
    provider.script(None, error(503))
    provider.script("m", says("Hi"))
    url = "https://generativelanguage.googleapis.com" + GEMINI.path("g")

    with world.client() as http:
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
        provider.script("b", Reply([body[:999], body[999:]], recorded["status"], {}))
        if recorded["status"] != 200 or original.error:
            with pytest.raises(sdks.ERRORS, match=r"From a|failed in mid-response"):
                across.ask()
            continue
        calls = [(it.name, (it.whole() or Call("", {})).arguments) for it in original.calls]
        stop = None if original.stop == "stop" else original.stop
        for stream in (True, False):
            read = across.ask(stream=stream, stop=stop)

            assert read.text == original.text, file.name
            assert read.calls == calls or stop == "length", file.name
            assert len(set(read.call_ids)) == len(read.calls) or across.api is GEMINI
            assert not original.usage or read.usage == (
                original.usage.prompt,
                original.usage.output,
            )


@pytest.mark.parametrize("session", ["unrelated", None])
def test_fallback_does_not_change_another_session_with_the_same_opening(world, provider, session):
    world.settings(chains={"c": ["groq/gpt-oss"]}, chain_for_model={"deepseek/*": "c"})
    provider.script("deepseek-v4-pro", error(503), error(400))
    provider.script("gpt-oss", says("Hi", reads(0)))
    url, body = "https://api.deepseek.com/chat/completions", CHAT.request("deepseek-v4-pro")

    with world.client() as http:
        http.post(url, json=body, headers={"x-opencode-session-id": "fell back"}).raise_for_status()
        body["messages"] += CHAT.tool_use("read", {"path": "a"}, "Text")
        content = json.dumps(body).replace('"call_', '"' + "long" * 12).encode()
        headers = {"x-opencode-session-id": session} if session else {}
        reply = http.post(url, content=content, headers=headers)

    assert (reply.status_code, provider.seen[2].raw) == (400, content)


@pytest.mark.parametrize("asked", SETTINGS)
@pytest.mark.parametrize("other", ["MiniMax-M3", "gpt-oss", "grok-4.7"])
def test_fork_is_known_by_the_foreign_turn_in_its_history(world, provider, asked, other):
    first, second = map(strict.hosts().get, (asked, other))
    world.settings(chains={"c": [second.ref]}, chain_for_model={first.ref: "c"})
    conversation, number = talk(world, first), next(_openings)

    for step, host in enumerate([second, first]):
        headers = {"x-opencode-session-id": f"fork {step} of {number}"}
        take_turns(conversation, provider, first, [host], step, headers=headers)

    assert provider.seen[-1].model == asked


def test_notes_of_the_first_release_still_keep_a_foreign_signature_out(new_gate, home, provider):
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:24]

    notes = {"moved": True, f"issuer {digest('c2lnbmVk')}": "minimax::anthropic:"}
    (home / ".reeve").mkdir()
    with closing(sqlite3.connect(home / ".reeve" / "state.db")) as db, db:
        db.execute("CREATE TABLE notes (shelf, key, value, expires, PRIMARY KEY (shelf, key))")
        for key, value in notes.items():
            row = digest("Go on"), key, json.dumps(value).encode()
            db.execute("INSERT INTO notes VALUES (?, ?, ?, NULL)", row)
    body = ANTHROPIC.request("a", text="Go on")
    body["messages"] += ANTHROPIC.tool_use("read", {"path": "a"}, "Text")
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    body["messages"][-2]["content"].insert(0, thinking)
    provider.script("a", says("Hi"))

    with new_gate().start().client(headers={"x-opencode-session-id": "fork"}) as http:
        http.post("https://api.anthropic.com/v1/messages", json=body).raise_for_status()

    assert b"c2lnbmVk" not in provider.seen[0].raw
