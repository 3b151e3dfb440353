"""A failing request moves along its chain."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.gate.conftest import CLIENT_KEY, SPARE_KEY, read_exactly
from tests.support import sdks
from tests.support.mitmdump import closed_port, wait_for
from tests.support.provider import HANG, RESET, Reply, error, json_reply, says
from tests.support.wire import CHAT, GEMINI, RESPONSES

SESSION = {"x-opencode-session-id": "ses_1"}

FAILURES = {
    "429": lambda api: error(429),
    "503": lambda api: error(503),
    "reset at once": lambda api: Reply([RESET]),
    "reset after the preamble": lambda api: Reply([*api.stream("x").head, 0.02, RESET]),
    "error in a 200": lambda api: Reply([*api.stream("x").head, api.error_event()]),
    "error, then silence": lambda api: Reply([*api.stream("x").head, api.error_event(), HANG]),
    "no body": lambda api: Reply([]),
    "no output": lambda api: Reply(api.stream("").events),
    "no end": lambda api: Reply(api.stream("x").head),
    "half an event": lambda api: Reply([*api.stream("x").head, api.stream("x").output[0][:30]]),
    "no headers": lambda api: Reply([HANG]),
    "headers, then silence": lambda api: Reply([b"", HANG]),
    "preamble, then silence": lambda api: Reply([*api.stream("x").head, HANG]),
}


def summary(gate, count):
    return [(row["n"], row["model"], row["status"]) for row in gate.rows(count)]


@pytest.mark.parametrize("failure", FAILURES)
def test_failure_before_output_moves_on_unseen(each, provider, failure):
    good = each.api.stream("From b").body
    provider.script("a", FAILURES[failure](each.api))
    provider.script("b", Reply([good]))

    reply = each.chain("b", stream_first_byte_ms=400, first_output_ms=800).post()

    assert (reply.status_code, reply.content) == (200, good)
    assert reply.headers["x-reeve-fallback"] == f"2/{each.spare}/b"
    assert summary(each.gate, 2) == [(1, "a", "error"), (2, "b", "ok")]
    assert len({row["req"] for row in each.gate.rows()}) == 1
    each.gate.wait_for_output(f"asked {each.main}/a, served {each.spare}/b. {each.main}/a: ")


@pytest.mark.parametrize("failure", ["429", "error in a 200", "no output", "no body", "late"])
def test_unstreamed_request_moves_on(each, provider, failure):
    replies = {
        "429": error(429),
        "error in a 200": json_reply({"error": {"message": "Upstream down", "code": 502}}),
        "no output": json_reply(each.api.document("")),
        "no body": json_reply(b""),
        "late": Reply([HANG]),
    }
    provider.script("a", replies[failure])
    provider.script("b", says("From b"))
    each.chain("b", first_output_ms=400)

    assert sdks.ask(each.api, each.base_url, each.gate.url, "a", stream=False).text == "From b"


def test_refused_connection_moves_on(chat, provider):
    chat.base_url = f"http://127.0.0.1:{closed_port()}"
    provider.script("b", says("From b"))

    assert chat.chain("b").post().headers["x-reeve-fallback"] == f"2/{chat.spare}/b"
    first = chat.gate.rows(2)[0]
    assert (first["code"], first["status"]) == (None, "error")
    assert first["detail"].startswith("cannot connect")


def test_each_host_gets_its_own_key_and_the_same_request(each, provider):
    provider.script(None, error(500))
    provider.script("c", says("Hi"))

    each.chain("b", f"{each.main}/same", "b", f"{each.main}/a", "c")
    each.post(headers={"cookie": "c=1", "openai-organization": "org", **SESSION})

    assert provider.models_asked == ["a", "b", "same", "c"]
    first, _, same, last = provider.seen
    assert CLIENT_KEY in same.headers[each.api.key_header]
    assert SPARE_KEY in last.headers[each.api.key_header]
    assert CLIENT_KEY not in json.dumps(last.headers)
    assert not {"cookie", "openai-organization", *SESSION} & set(last.headers)
    assert last.body | {"model": "a"} == first.body | {"model": "a"}
    assert [row["key"] for row in each.gate.rows(4)] == ["client", "env.SPARE_KEY"] * 2
    assert "secret" not in each.gate.ledger.read_text() + each.gate.output


def test_key_in_the_url_stays_with_its_host_and_out_of_sight(make_setup, provider):
    setup = make_setup(GEMINI)
    setup.chain(f"{setup.main}/same", "b")
    provider.script(None, error(503, "url-secret is busy", "url-secret"))
    provider.script("b", error(503))
    url = f"{setup.base_url}{GEMINI.path('a')}&key=url-secret"

    setup.http.post(url, json=GEMINI.request("a"))

    assert ["key=url-secret" in seen.path for seen in provider.seen] == [True, True, False]
    setup.gate.wait_for_output("<< 503")
    assert "url-secret" not in json.dumps(setup.gate.rows(3)) + setup.gate.output


def test_subscription_login_is_never_lent_and_its_401_is_the_clients(chat, provider):
    login = {"authorization": "Bearer sk-ant-oat01-secret"}
    provider.script("a", error(401), error(429))
    provider.script("other", says("Hi"))
    chat.chain(f"{chat.main}/other")

    assert chat.post(headers=login).status_code == 401
    assert chat.post(headers=login).status_code == 200

    assert provider.models_asked == ["a", "a", "other"]
    assert "authorization" not in provider.seen[-1].headers


def test_when_all_fail_the_client_gets_the_asked_models_error(each, provider):
    provider.script("a", error(429, "From a", retry_after="7"))
    provider.script("b", error(400, "From b"))
    provider.script("c", Reply([b"".join([*each.api.stream("x").head, each.api.error_event()])]))
    each.chain("b", "c")

    for _ in range(2):  # the second time, while they cool
        reply = each.post()
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
        assert reply.content == error(429, "From a").steps[0]
    assert sorted(provider.models_asked) == ["a", "a", "b", "b", "c", "c"]


def test_error_inside_the_asked_models_200_reaches_the_client_as_it_came(each, provider):
    steps = [*each.api.stream("x").head, each.api.error_event(), 0.02, b": last\n\n"]
    provider.script("a", Reply(steps))
    provider.script("b", error(500))

    reply = each.chain("b").post()

    assert reply.content == b"".join(step for step in steps if isinstance(step, bytes))


def test_sdk_reads_reeves_own_error_when_nothing_answers(each):
    each.base_url = f"http://127.0.0.1:{closed_port()}"

    with pytest.raises(sdks.ERRORS, match="cannot connect"):
        sdks.ask(each.api, each.chain().base_url, each.gate.url, "a")


@pytest.mark.parametrize(
    "reply",
    [error(400, "Bad tool schema"), error(400, "prompt is too long"), error(413)],
    ids=["400", "overflow", "413"],
)
def test_clients_own_fault_goes_back_and_cools_nothing(chat, provider, reply):
    provider.script("a", reply, says("Hi"))
    chat.chain("b")

    assert chat.post().content == reply.steps[0]
    assert chat.post().status_code == 200
    assert provider.models_asked == ["a", "a"]


@pytest.mark.parametrize("ending", ["reset", "close", "half an event", "error", "stall"])
def test_failure_after_output_is_never_spliced(each, provider, ending):
    stream = each.api.stream("The first half")
    last = {
        "reset": [RESET],
        "close": [],
        "half an event": [stream.output[1][:30]],
        "error": [each.api.error_event()],
        "stall": [HANG],
    }[ending]
    provider.script("a", Reply([*stream.head, stream.output[0], 0.05, *last]))
    provider.script("b", says("From b"))
    each.chain("b", stream_idle_ms=400, cooldown_seconds=0)

    with pytest.raises(sdks.ERRORS, match="failed in mid-response"):
        sdks.ask(each.api, each.base_url, each.gate.url, "a")
    assert provider.models_asked == ["a"]

    assert sdks.ask(each.api, each.base_url, each.gate.url, "a").text == "From b"
    assert summary(each.gate, 2) == [(1, "a", "error"), (1, "b", "ok")]
    assert each.gate.rows()[0]["detail"].endswith("after output")


def test_unstreamed_reply_cut_short_is_an_error_for_the_client(chat, provider):
    provider.script("a", Reply([b'{"choices": [', 0.05, RESET]))

    with pytest.raises(httpx.RemoteProtocolError):
        chat.chain().post(stream=False)
    assert summary(chat.gate, 1) == [(1, "a", "error")]


def test_unstreamed_reply_cut_short_moves_on(chat, provider):
    provider.script("a", Reply([b'{"choices": [', 0.05, RESET]))
    provider.script("b", says("From b"))

    assert "From b" in chat.chain("b").post(stream=False).text


def test_preamble_is_held_until_the_first_output(each, provider):
    stream, go_on = each.api.stream("Hello there"), threading.Event()
    provider.script(
        "a", Reply([*stream.head, 0.3, stream.output[0], go_on, *stream.output[1:], *stream.tail])
    )

    chunks = each.chain("b").open().iter_raw()

    assert next(chunks) == b"".join([*stream.head, stream.output[0]])
    go_on.set()
    assert b"".join(chunks) == b"".join(stream.output[1:] + stream.tail)


def test_slow_is_not_dead(chat, provider):
    stream = chat.api.stream("Hi")
    provider.script(
        "a",
        Reply([b": thinking\n\n", 0.9, stream.body]),
        Reply([0.9, json.dumps(chat.api.document("Hi")).encode()]),
    )
    chat.chain("b", stream_first_byte_ms=450)

    assert chat.post().content.endswith(stream.body)
    assert chat.post(stream=False).status_code == 200
    assert provider.models_asked == ["a", "a"]


def test_last_target_has_no_deadline(chat, provider):
    provider.script("a", error(429))
    provider.script("b", Reply([0.7, chat.api.stream("Hi").body]))

    assert chat.chain("b", stream_first_byte_ms=300, first_output_ms=300).post().status_code == 200


def test_missed_first_output_cools_nothing(chat, provider):
    provider.script("a", Reply([b": thinking\n\n", HANG]), says("Hi"))
    provider.script("b", says("Hi"))
    chat.chain("b", first_output_ms=400)

    chat.post()
    chat.post()

    assert provider.models_asked == ["a", "b", "a"]
    assert provider.seen[0].hung_up.wait(5)


def test_session_stays_on_its_fallback_until_the_cooldown_is_over(chat, provider):
    provider.script("a", error(429, retry_after="2"), says("From a"))
    provider.script("b", error(503), says("From b"))
    provider.script("c", says("From c"))
    chat.chain("b", "c", cooldown_seconds=0.05)

    chat.post(headers=SESSION)
    time.sleep(0.1)
    assert chat.post(headers=SESSION).headers["x-reeve-fallback"] == f"1/{chat.spare}/c"
    assert (
        chat.post(headers={"x-opencode-session-id": "new"})
        .headers["x-reeve-fallback"]
        .endswith("/b")
    )
    time.sleep(2)
    assert "x-reeve-fallback" not in chat.post(headers=SESSION).headers

    assert provider.models_asked == ["a", "b", "c", "c", "b", "a"]
    chat.gate.wait_for_output(f"served {chat.main}/a.")
    assert chat.gate.output.count("served") == 3


def test_refused_key_cools_the_key_and_not_another_clients(chat, provider):
    provider.script("a", error(401), says("Hi"))
    provider.script("b", says("Hi"))
    chat.chain(f"{chat.main}/same", "b")

    chat.post()
    chat.post(headers={"authorization": "Bearer another"})

    assert provider.models_asked == ["a", "b", "a"]


def test_retries_and_the_cap_on_attempts(chat, provider):
    provider.script(None, error(500))

    chat.chain("b", "c", provider_retries=1, max_fallback_attempts=2).post()

    assert summary(chat.gate, 4) == [(n, model, "error") for n, model in enumerate("aabb", 1)]


def test_targets_that_cannot_take_the_request_are_skipped_with_the_reason(make_setup, provider):
    setup = make_setup(RESPONSES)
    others = {
        "chatty": {"base_url": provider.url, "path": CHAT.config_path},
        "keyless": {"base_url": provider.url, "path": RESPONSES.config_path, "key": "env.UNSET"},
    }
    provider.script("a", error(429))
    setup.chain("chatty/m", "keyless/m", "nobody/m", "b", providers=others)

    assert setup.post(body={"previous_response_id": "resp_1"}).status_code == 429

    detail = setup.gate.rows(1)[0]["detail"]
    for reason in (
        "chatty/m (previous_response_id",
        "UNSET is not set",
        'no provider is named "nobody"',
        "previous_response_id",
    ):
        assert reason in detail
        setup.gate.wait_for_output(reason)
    assert provider.models_asked == ["a"]


def test_first_failure_without_a_chain_shows_how_to_add_one(chat, provider):
    provider.script(None, error(429))
    chat.chain()

    chat.post("unchained")
    chat.post("unchained")

    chat.gate.rows(2)
    chat.gate.wait_for_output(f'"chain_for_model": {{ "{chat.main}/*": "backup" }}')
    assert chat.gate.output.count(str(chat.gate.config_file)) == 1


def test_hang_up_in_mid_stream_cancels_upstream(each, provider):
    stream = each.api.stream("Hello there")
    provider.script("a", Reply([*stream.head, stream.output[0], HANG]), says("Hi"))

    reply = each.chain("b").open()
    read_exactly(reply.iter_raw(), 1)
    reply.close()

    assert provider.seen[0].hung_up.wait(10)
    assert summary(each.gate, 1) == [(1, "a", "aborted")]
    each.post()
    assert provider.models_asked == ["a", "a"]


def test_hang_up_while_the_reply_is_held_cancels_upstream(chat, provider):
    provider.script("a", Reply([HANG]))
    request = chat.chain("b").request()
    request.extensions["timeout"] = {"read": 0.5}

    with pytest.raises(httpx.ReadTimeout):
        chat.http.send(request)

    wait_for(lambda: provider.seen and provider.seen[0].hung_up.is_set(), "the upstream hang-up")
    assert summary(chat.gate, 1) == [(1, "a", "aborted")]


def test_many_streams_at_once_stay_apart(chat, provider):
    everyone = threading.Event()

    def echo(seen):
        if len(provider.seen) == 30:
            everyone.set()
        return Reply([everyone, *chat.api.stream(seen.history.texts[0]).events])

    provider.script("a", echo)
    chat.chain("b")

    def ask(number):
        return chat.post(body={"messages": [{"role": "user", "content": f"<{number}>"}]}).text

    with ThreadPoolExecutor(30) as pool:
        assert all(f'"<{number}>"' in text for number, text in enumerate(pool.map(ask, range(30))))
    assert len({row["req"] for row in chat.gate.rows(30)}) == 30
