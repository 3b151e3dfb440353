"""What Reeve does not need to change passes byte for byte, and at once."""

import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from urllib.parse import urlsplit

import httpx
import pytest
from mitmproxy.net import encoding

from tests.support import recordings
from tests.support.client import CLIENT_KEY, read_exactly, summary
from tests.support.mitmdump import closed_port, wait_for
from tests.support.provider import HANG, RESET, ScriptedResponse, error, json_response, says
from tests.support.wire import TOKENS

FIELDS = (
    "v ts req n session parent agent kind asked chain provider model dialect key status code "
    "detail first_output_ms latency_ms tokens cost_usd tools redirects"
)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("chain", [(), ("b",)], ids=["alone", "chained"])
def test_request_and_response_are_unchanged(client, provider, stream, chain):
    api, calls = client.chain(*chain).api, [("write", {"text": "héllo ✓"})]
    body = (
        api.stream("Grüße", calls).body
        if stream
        else json.dumps(api.document("Grüße", calls), indent=1).encode()
    )
    provider.script(
        "a", ScriptedResponse([body], headers={"x-request-id": "r1", "content-type": "odd/type"})
    )
    content = json.dumps(api.request("a", stream), indent=3).encode()

    response = client.post(stream=stream, content=content, headers={"x-custom": "kept"})

    assert (
        response.content,
        response.headers["x-request-id"],
        response.headers["content-type"],
    ) == (
        body,
        "r1",
        "odd/type",
    )
    assert "x-reeve-fallback" not in response.headers
    (seen,) = provider.seen
    assert (seen.raw, seen.headers["x-custom"]) == (content, "kept")
    assert CLIENT_KEY in seen.headers[api.key_header]
    (row,) = client.gate.rows(1)
    assert list(row) == FIELDS.split()
    assert (row["asked"], row["dialect"], row["key"]) == (f"{client.main}/a", api.name, "client")
    assert (row["status"], row["code"], row["detail"]) == ("ok", 200, None)
    assert (row["tokens"], row["cost_usd"], row["tools"]) == (TOKENS, None, ["write"])
    assert 0 <= row["first_output_ms"] <= row["latency_ms"]


def test_each_event_leaves_before_the_next_is_sent(client, provider):
    events = client.api.stream("Some text", [("write", {"content": "a long file"})]).events
    go_on = [threading.Event() for _ in events]
    provider.script(
        "a", ScriptedResponse([step for pair in zip(events, go_on, strict=True) for step in pair])
    )

    chunks = client.chain().open(tools=["grep", "raven_seek", "write"]).iter_raw()

    for event, signal in zip(events, go_on, strict=True):
        assert read_exactly(chunks, len(event)) == event
        signal.set()


def test_keep_alives_pass_at_once_when_there_is_no_other_target(chat, provider):
    go_on, document = threading.Event(), json.dumps(chat.api.document("Hi")).encode()
    provider.script("a", ScriptedResponse([b"\n\n", go_on, document]))

    chunks = chat.chain().open(stream=False).iter_raw()

    assert next(chunks) == b"\n\n"
    go_on.set()
    assert b"".join(chunks) == document
    assert chat.gate.rows(1)[0]["tokens"] == TOKENS


@recordings.needs_recordings
def test_every_recording_passes_unchanged(gate, provider):
    dice = random.Random(2)
    with gate.client() as http:
        for number, file in enumerate(recordings.FILES, 1):
            recorded = recordings.load(file)
            body, url = recorded["body"].encode(), urlsplit(recorded["url"])
            cuts = [0, *sorted(dice.sample(range(1, len(body)), 6)), len(body)]
            steps = [step for start, end in pairwise(cuts) for step in (body[start:end], 0.001)]
            provider.script(None, ScriptedResponse(steps, recorded["status"], recorded["headers"]))
            request = json.dumps(
                recorded["request"] or {"model": "m", "stream": "stream" in file.name}
            ).encode()

            response = http.post(f"{provider.url}{url.path}?{url.query}", content=request)

            assert (response.status_code, response.content) == (recorded["status"], body), file.name
            assert provider.seen[-1].raw == request
            row = gate.rows(number)[-1]
            assert row["status"] == ("error" if "error" in file.name else "ok"), file.name
            assert "unparsed" not in (row["detail"] or ""), file.name


@pytest.mark.parametrize("name", ["gzip", "zstd", "br", "deflate"])
def test_compressed_request_is_read_and_sent_as_it_came(chat, provider, name):
    content = encoding.encode(json.dumps(chat.api.request("a")).encode(), name)
    provider.script(None, error(503))
    provider.script("b", says("Hi"))

    response = chat.chain("b").post(content=content, headers={"content-encoding": name})

    assert response.headers["x-reeve-fallback"] == f"2/{chat.spare}/b"
    assert (provider.seen[0].raw, provider.seen[0].headers["content-encoding"]) == (content, name)
    assert "content-encoding" not in provider.seen[1].headers


def test_plain_bodies_labelled_gzip_pass_untouched(chat, provider):
    body, content = chat.api.stream("Hi").body, json.dumps(chat.api.request("a")).encode()
    provider.script("a", ScriptedResponse([body], headers={"content-encoding": "gzip"}))

    response = chat.chain().open(content=content, headers={"content-encoding": "gzip"})

    assert (b"".join(response.iter_raw()), response.headers["content-encoding"]) == (body, "gzip")
    assert provider.seen[0].raw == content


def test_response_with_no_content_type_gets_none(chat):
    body = chat.api.stream("Hi").body

    def answer(server):
        with server.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(
                b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
            )
            connection.recv(1 << 16)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, args=[server], daemon=True).start()
        chat.base_url = f"http://127.0.0.1:{server.getsockname()[1]}"
        response = chat.post()

    assert (response.content, list(response.headers)) == (body, ["content-length"])


@pytest.mark.parametrize(
    ("method", "path", "content"),
    [
        ("GET", "/v1/models", None),
        ("POST", "/v1/messages/count_tokens", b'{"model": "a", "messages": []}'),
        ("POST", "/api/messages", b'{"model": "Civic", "text": "hi"}'),
        ("POST", "/v1/messages", b'{"to": "ann", "text": "hi"}'),
        ("POST", "/survey/responses", b"answer=yes"),
        ("PUT", "/upload", b"x" * 3_000_000),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_requests_pass_untouched_and_unledgered(chat, provider, method, path, content):
    provider.script(None, json_response({"ok": 1}, set_cookie="id=1"), says("Hi"))

    response = chat.http.request(
        method, f"{provider.url}{path}?key=k1", content=content, headers={"authorization": "t"}
    )
    chat.post("marker")

    assert (response.json(), response.headers["set-cookie"]) == ({"ok": 1}, "id=1")
    seen = provider.seen[0]
    assert (seen.path, seen.raw, seen.headers["authorization"]) == (
        f"{path}?key=k1",
        content or b"",
        "t",
    )
    assert [row["model"] for row in chat.gate.rows(1)] == ["marker"]


def test_other_streams_are_not_buffered(chat, provider):
    go_on = threading.Event()
    provider.script(None, ScriptedResponse([b"data: 1\n\n", go_on]))

    with chat.http.stream("GET", f"{provider.url}/events") as response:
        assert next(response.iter_raw()) == b"data: 1\n\n"
        go_on.set()


@pytest.mark.parametrize("content", [None, b"x"], ids=["GET", "POST"])
def test_request_that_no_server_answers_fails_as_with_no_proxy(gate, provider, content):
    provider.script(None, ScriptedResponse([RESET]))
    dead = f"127.0.0.1:{closed_port()}"

    for proxy in (None, gate.url):
        for url in (f"http://{dead}/health", provider.url):
            with gate.client(proxy=proxy) as http, pytest.raises(httpx.TransportError):
                http.request("POST" if content else "GET", url, content=content)

    gate.wait_for_output(f"no response from {dead}")


def test_unstreamed_response_cut_short_is_an_error_for_the_client(chat, provider):
    provider.script("a", ScriptedResponse([b'{"choices": [', 0.05, RESET]))

    with pytest.raises(httpx.RemoteProtocolError):
        chat.chain().post(stream=False)
    assert summary(chat.gate, 1) == [(1, "a", "error")]


def test_hang_up_in_mid_stream_cancels_upstream(client, provider):
    stream = client.api.stream("Hello there")
    provider.script("a", ScriptedResponse([*stream.head, stream.output[0], HANG]), says("Hi"))

    response = client.chain("b").open()
    read_exactly(response.iter_raw(), 1)
    response.close()

    assert provider.seen[0].hung_up.wait(10)
    assert summary(client.gate, 1) == [(1, "a", "aborted")]
    client.post()
    assert provider.models_requested == ["a", "a"]


def test_hang_up_while_the_response_is_held_cancels_upstream(chat, provider):
    provider.script("a", ScriptedResponse([HANG]))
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
        return ScriptedResponse([everyone, *chat.api.stream(seen.history.texts[0]).events])

    provider.script("a", echo)
    chat.chain("b")

    def ask(number):
        return chat.post(body={"messages": [{"role": "user", "content": f"<{number}>"}]}).text

    with ThreadPoolExecutor(30) as pool:
        assert all(f'"<{number}>"' in text for number, text in enumerate(pool.map(ask, range(30))))
    assert len({row["req"] for row in chat.gate.rows(30)}) == 30
