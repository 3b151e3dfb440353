"""A failing request moves along its chain."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.client import CLIENT_KEY, SPARE_KEY, summary
from tests.support.mitmdump import closed_port
from tests.support.provider import HANG, RESET, ScriptedResponse, error, json_response, says
from tests.support.wire import CHAT, RESPONSES

SESSION = {"x-opencode-session-id": "ses_1"}
FAILURES = {
    "429": lambda api: error(429),
    "503": lambda api: error(503),
    "reset at once": lambda api: ScriptedResponse([RESET]),
    "reset after the preamble": lambda api: ScriptedResponse([*api.stream("x").head, 0.02, RESET]),
    "error in a 200": lambda api: ScriptedResponse([*api.stream("x").head, api.error_event()]),
    "error, then silence": lambda api: ScriptedResponse(
        [*api.stream("x").head, api.error_event(), HANG]
    ),
    "no body": lambda api: ScriptedResponse([]),
    "no output": lambda api: ScriptedResponse(api.stream("").events),
    "no end": lambda api: ScriptedResponse(api.stream("x").head),
    "half an event": lambda api: ScriptedResponse(
        [*api.stream("x").head, api.stream("x").output[0][:30]]
    ),
    "no headers": lambda api: ScriptedResponse([HANG]),
    "headers, then silence": lambda api: ScriptedResponse([b"", HANG]),
    "preamble, then silence": lambda api: ScriptedResponse([*api.stream("x").head, HANG]),
}
# The other failures must be seen without a deadline.
DEADLINES = {
    "no headers": {"stream_first_byte_ms": 30},
    "headers, then silence": {"stream_first_byte_ms": 30},
    "preamble, then silence": {"first_output_ms": 50},
}


@pytest.mark.parametrize("failure", FAILURES)
def test_failure_before_output_moves_on_unseen(client, provider, failure):
    good = client.api.stream("From b").body
    provider.script("a", FAILURES[failure](client.api))
    provider.script("b", ScriptedResponse([good]))

    response = client.chain("b", **DEADLINES.get(failure, {})).post()

    assert (response.status_code, response.content) == (200, good)
    assert response.headers["x-reeve-fallback"] == f"2/{client.spare}/b"
    assert summary(client.gate, 2) == [(1, "a", "error"), (2, "b", "ok")]
    assert len({row["req"] for row in client.gate.rows()}) == 1
    client.gate.wait_for_output(
        f"requested {client.main}/a, served by {client.spare}/b. {client.main}/a: "
    )


@pytest.mark.parametrize("failure", ["429", "error in a 200", "no output", "no body", "late"])
def test_unstreamed_request_moves_on(client, provider, failure):
    responses = {
        "429": error(429),
        "error in a 200": json_response({"error": {"message": "Upstream down", "code": 502}}),
        "no output": json_response(client.api.document("")),
        "no body": json_response(b""),
        "late": ScriptedResponse([HANG]),
    }
    provider.script("a", responses[failure])
    good = client.api.document("From b")
    provider.script("b", json_response(good))
    client.chain("b", first_output_ms=30 if failure == "late" else 0)

    assert client.post(stream=False).json() == good


def test_refused_connection_moves_on(chat, provider):
    chat.base_url = f"http://127.0.0.1:{closed_port()}"
    provider.script("b", says("From b"))

    assert chat.chain("b").post().headers["x-reeve-fallback"] == f"2/{chat.spare}/b"
    first = chat.gate.rows(2)[0]
    assert (first["code"], first["status"]) == (None, "error")
    assert first["detail"].startswith("cannot connect")


def test_each_host_gets_its_own_key_and_the_same_request(client, provider):
    provider.script(None, error(500))
    provider.script("c", says("Hi"))

    client.chain("b", f"{client.main}/same", "b", f"{client.main}/a", "c")
    client.post(headers={"cookie": "c=1", "openai-organization": "org", **SESSION})

    assert provider.models_requested == ["a", "b", "same", "c"]
    first, _, same, last = provider.seen
    assert CLIENT_KEY in same.headers[client.api.key_header]
    assert SPARE_KEY in last.headers[client.api.key_header]
    assert CLIENT_KEY not in json.dumps(last.headers)
    assert not {"cookie", "openai-organization", *SESSION} & set(last.headers)
    assert last.body | {"model": "a"} == first.body | {"model": "a"}
    assert [row["key"] for row in client.gate.rows(4)] == ["client", "env.SPARE_KEY"] * 2
    assert "secret" not in client.gate.ledger.read_text() + client.gate.output


def test_subscription_login_is_never_lent_and_its_401_is_the_clients(chat, provider):
    login = {"authorization": "Bearer sk-ant-oat01-secret"}
    provider.script("a", error(401), error(429))
    provider.script("other", says("Hi"))
    chat.chain(f"{chat.main}/other")

    assert chat.post(headers=login).status_code == 401
    assert chat.post(headers=login).status_code == 200

    assert provider.models_requested == ["a", "a", "other"]
    assert "authorization" not in provider.seen[-1].headers


def test_when_all_fail_the_client_gets_the_requested_models_error(client, provider):
    provider.script("a", error(429, "From a", retry_after="7"))
    provider.script("b", error(400, "From b"))
    provider.script(
        "c", ScriptedResponse([b"".join([*client.api.stream("x").head, client.api.error_event()])])
    )
    client.chain("b", "c")

    for _ in range(2):  # the second time, while they cool
        response = client.post()
        assert (response.status_code, response.headers["retry-after"]) == (429, "7")
        assert response.content == error(429, "From a").steps[0]
    assert sorted(provider.models_requested) == ["a", "a", "b", "b", "c", "c"]


def test_error_inside_the_requested_models_200_reaches_the_client_as_it_came(client, provider):
    steps = [*client.api.stream("x").head, client.api.error_event(), 0.02, b": last\n\n"]
    provider.script("a", ScriptedResponse(steps))
    provider.script("b", error(500))

    response = client.chain("b").post()

    assert response.content == b"".join(step for step in steps if isinstance(step, bytes))


@pytest.mark.parametrize(
    "response",
    [error(400, "Bad tool schema"), error(400, "prompt is too long"), error(413)],
    ids=["400", "overflow", "413"],
)
def test_clients_own_fault_goes_back_and_cools_nothing(chat, provider, response):
    provider.script("a", response, says("Hi"))
    chat.chain("b")

    assert chat.post().content == response.steps[0]
    assert chat.post().status_code == 200
    assert provider.models_requested == ["a", "a"]


def test_unstreamed_response_cut_short_moves_on(chat, provider):
    provider.script("a", ScriptedResponse([b'{"choices": [', 0.05, RESET]))
    provider.script("b", says("From b"))

    assert "From b" in chat.chain("b").post(stream=False).text


def test_preamble_is_held_until_the_first_output(client, provider):
    stream, go_on = client.api.stream("Hello there"), threading.Event()
    provider.script(
        "a",
        ScriptedResponse(
            [*stream.head, 0.03, stream.output[0], go_on, *stream.output[1:], *stream.tail]
        ),
    )

    chunks = client.chain("b").open().iter_raw()

    assert next(chunks) == b"".join([*stream.head, stream.output[0]])
    go_on.set()
    assert b"".join(chunks) == b"".join(stream.output[1:] + stream.tail)


def test_slow_is_not_dead(chat, provider):
    stream = chat.api.stream("Hi")
    provider.script(
        "a",
        ScriptedResponse([b": thinking\n\n", 0.4, stream.body]),
        ScriptedResponse([0.4, json.dumps(chat.api.document("Hi")).encode()]),
    )
    chat.chain("b", stream_first_byte_ms=300)

    assert chat.post().content.endswith(stream.body)
    assert chat.post(stream=False).status_code == 200
    assert provider.models_requested == ["a", "a"]


def test_last_target_has_no_deadline(chat, provider):
    provider.script("a", error(429))
    provider.script("b", ScriptedResponse([0.1, chat.api.stream("Hi").body]))

    assert chat.chain("b", stream_first_byte_ms=30, first_output_ms=30).post().status_code == 200


def test_missed_first_output_cools_nothing(chat, provider):
    provider.script("a", ScriptedResponse([b": thinking\n\n", HANG]), says("Hi"))
    provider.script("b", says("Hi"))
    chat.chain("b", first_output_ms=300)

    chat.post()
    chat.chain("b").post()

    assert provider.models_requested == ["a", "b", "a"]
    assert provider.seen[0].hung_up.wait(5)


def test_session_stays_on_its_fallback_until_the_cooldown_is_over(chat, provider):
    provider.script("a", error(429, retry_after="120"), says("From a"))
    provider.script("b", error(503), says("From b"))
    provider.script("c", says("From c"))
    chat.chain("b", "c", cooldown_seconds=60)

    chat.post(headers=SESSION)
    chat.gate.clock.now += 61
    assert chat.post(headers=SESSION).headers["x-reeve-fallback"] == f"1/{chat.spare}/c"
    assert (
        chat.post(headers={"x-opencode-session-id": "new"})
        .headers["x-reeve-fallback"]
        .endswith("/b")
    )
    chat.gate.clock.now += 60
    assert "x-reeve-fallback" not in chat.post(headers=SESSION).headers

    assert provider.models_requested == ["a", "b", "c", "c", "b", "a"]
    chat.gate.wait_for_output(f"served by {chat.main}/a.")
    assert chat.gate.output.count("served") == 3


def test_refused_key_cools_the_key_and_not_another_clients(chat, provider):
    provider.script("a", error(401), says("Hi"))
    provider.script("b", says("Hi"))
    chat.chain(f"{chat.main}/same", "b")

    chat.post()
    chat.post(headers={"authorization": "Bearer another"})

    assert provider.models_requested == ["a", "b", "a"]


def test_retries_and_the_cap_on_attempts(chat, provider):
    provider.script(None, error(500))

    chat.chain("b", "c", provider_retries=1, max_fallback_attempts=2).post()

    assert summary(chat.gate, 4) == [(n, model, "error") for n, model in enumerate("aabb", 1)]


def test_targets_that_cannot_take_the_request_are_skipped_with_the_reason(new_client, provider):
    client = new_client(RESPONSES)
    others = {
        "chatty": {"base_url": provider.url, "path": CHAT.config_path},
        "keyless": {"base_url": provider.url, "path": RESPONSES.config_path, "key": "env.UNSET"},
    }
    provider.script("a", error(429))
    client.chain("chatty/m", "keyless/m", "nobody/m", "b", providers=others)

    assert client.post(body={"previous_response_id": "resp_1"}).status_code == 429

    detail = client.gate.rows(1)[0]["detail"]
    for reason in (
        "chatty/m (previous_response_id",
        "UNSET is not set",
        'no provider is named "nobody"',
        "previous_response_id",
    ):
        assert reason in detail
        client.gate.wait_for_output(reason)
    assert provider.models_requested == ["a"]


def test_first_failure_without_a_chain_shows_how_to_add_one(chat, provider):
    provider.script(None, error(429))
    chat.chain()

    chat.post("unchained")
    chat.post("unchained")

    chat.gate.rows(2)
    chat.gate.wait_for_output(f'"chain_for_model": {{ "{chat.main}/*": "backup" }}')
    assert chat.gate.output.count(str(chat.gate.config_file)) == 1


def test_overflow_moves_only_to_a_larger_window_with_its_output_cap(
    in_process_gate, provider, tmp_path
):
    limits = {
        "a": {"context": 1000},
        "narrow": {"context": 500},
        "wide": {"context": 2000, "output": 100},
    }
    models = {name: {"limit": limit} for name, limit in limits.items()}
    (tmp_path / "catalog.json").write_text(json.dumps({"deepseek": {"models": models}}))
    gate = in_process_gate.start(catalog=tmp_path / "catalog.json")
    chain = [f"deepseek/{name}" for name in ("narrow", "unlisted", "wide")]
    gate.configure({"chains": {"c": chain}, "chain_for_model": {"deepseek/a": "c"}})
    provider.script(None, error(400, code="context_length_exceeded"), says("Hi"))

    with gate.client() as http:
        http.post(
            "https://api.deepseek.com/chat/completions",
            json=CHAT.request("a") | {"max_tokens": 900},
        )

    assert [(seen.model, seen.body["max_tokens"]) for seen in provider.seen] == [
        ("a", 900),
        ("wide", 100),
    ]


@pytest.mark.parametrize(
    ("hint", "seconds"),
    [({}, 60), ({"retry_after": "300"}, 300), ({"retry_after": "86400"}, 3600)],
    ids=["default", "retry-after", "capped"],
)
def test_cooldown_outlasts_a_restart_and_ends_on_time(chat, gate, provider, hint, seconds):
    provider.script("a", error(429, **hint), says("From a"))
    provider.script("b", says("From b"))
    chat.chain("b").post()
    gate.stop().start()

    for step in (seconds - 1, 2):
        gate.clock.now += step
        gate.sync()
        chat.post()

    assert provider.models_requested == ["a", "b", "b", "a"]


def test_session_that_is_not_restored_keeps_its_fallback_until_it_is_idle(chat, provider):
    provider.script("a", error(429), says("From a"))
    provider.script("b", says("From b"))
    chat.chain("b", restore_primary_after_cooldown=False, session_ttl_seconds=600)

    for idle_seconds in (0, 599, 599, 601):
        chat.gate.clock.now += idle_seconds
        chat.post(headers=SESSION)

    assert provider.models_requested == ["a", "b", "b", "b", "a"]


def test_cooldown_that_has_ended_leaves_the_store_within_two_days(chat, gate, provider):
    provider.script(None, error(429))
    chat.chain("b").post()

    def stored_after(seconds):
        gate.clock.now += seconds
        gate.sync()
        with closing(sqlite3.connect(gate.ledger.with_name("state.db"))) as db:
            return len(db.execute("SELECT * FROM cooldowns").fetchall())

    assert [stored_after(0), stored_after(2 * 86_400)] == [2, 0]
