"""What Reeve does not need to change passes byte for byte, and at once."""

import gzip
import json
import random
import socket
import threading
from itertools import pairwise
from urllib.parse import urlsplit

import httpx
import pytest
from mitmproxy.net import encoding

from tests.gate.conftest import CLIENT_KEY, read_exactly
from tests.support import recordings
from tests.support.mitmdump import closed_port
from tests.support.provider import RESET, Reply, error, json_reply, says
from tests.support.wire import TOKENS

FIELDS = (
    "v ts req n session parent agent kind asked chain provider model dialect key status code "
    "detail first_output_ms latency_ms tokens cost_usd tools redirects"
)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("chain", [(), ("b",)], ids=["alone", "chained"])
def test_request_and_reply_are_unchanged(each, provider, stream, chain):
    api, calls = each.chain(*chain).api, [("write", {"text": "héllo ✓"})]
    body = (
        api.stream("Grüße", calls).body
        if stream
        else json.dumps(api.document("Grüße", calls), indent=1).encode()
    )
    provider.script("a", Reply([body], headers={"x-request-id": "r1", "content-type": "odd/type"}))
    content = json.dumps(api.request("a", stream), indent=3).encode()

    reply = each.post(stream=stream, content=content, headers={"x-custom": "kept"})

    assert (reply.content, reply.headers["x-request-id"], reply.headers["content-type"]) == (
        body,
        "r1",
        "odd/type",
    )
    assert "x-reeve-fallback" not in reply.headers
    (seen,) = provider.seen
    assert (seen.raw, seen.headers["x-custom"]) == (content, "kept")
    assert CLIENT_KEY in seen.headers[api.key_header]
    (row,) = each.gate.rows(1)
    assert list(row) == FIELDS.split()
    assert (row["asked"], row["dialect"], row["key"]) == (f"{each.main}/a", api.name, "client")
    assert (row["status"], row["code"], row["detail"]) == ("ok", 200, None)
    assert (row["tokens"], row["cost_usd"], row["tools"]) == (TOKENS, None, ["write"])
    assert 0 <= row["first_output_ms"] <= row["latency_ms"]


def test_each_event_leaves_before_the_next_is_sent(each, provider):
    events = each.api.stream("Some text", [("write", {"content": "a long file"})]).events
    go_on = [threading.Event() for _ in events]
    provider.script("a", Reply([step for pair in zip(events, go_on, strict=True) for step in pair]))

    chunks = each.chain().open(tools=["grep", "raven_seek", "write"]).iter_raw()

    for event, signal in zip(events, go_on, strict=True):
        assert read_exactly(chunks, len(event)) == event
        signal.set()


def test_keep_alives_pass_at_once_when_there_is_no_other_target(chat, provider):
    go_on, document = threading.Event(), json.dumps(chat.api.document("Hi")).encode()
    provider.script("a", Reply([b"\n\n", go_on, document]))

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
            steps = [it for start, end in pairwise(cuts) for it in (body[start:end], 0.001)]
            provider.script(None, Reply(steps, recorded["status"], recorded["headers"]))
            request = json.dumps(
                recorded["request"] or {"model": "m", "stream": "stream" in file.name}
            ).encode()

            reply = http.post(f"{provider.url}{url.path}?{url.query}", content=request)

            assert (reply.status_code, reply.content) == (recorded["status"], body), file.name
            assert provider.seen[-1].raw == request
            row = gate.rows(number)[-1]
            assert row["status"] == ("error" if "error" in file.name else "ok"), file.name
            assert "unparsed" not in (row["detail"] or ""), file.name


@pytest.mark.parametrize("name", ["gzip", "zstd", "br", "deflate"])
def test_compressed_request_is_read_and_sent_as_it_came(chat, provider, name):
    content = encoding.encode(json.dumps(chat.api.request("a")).encode(), name)
    provider.script(None, error(503))
    provider.script("b", says("Hi"))

    reply = chat.chain("b").post(content=content, headers={"content-encoding": name})

    assert reply.headers["x-reeve-fallback"] == f"2/{chat.spare}/b"
    assert (provider.seen[0].raw, provider.seen[0].headers["content-encoding"]) == (content, name)
    assert "content-encoding" not in provider.seen[1].headers


def test_reply_compressed_against_our_wish_is_still_read(chat, provider):
    body = chat.api.stream("Hi").body
    packed = gzip.compress(body)
    provider.script(
        "a", Reply([packed[:5], 0.01, packed[5:]], headers={"content-encoding": "gzip"})
    )

    reply = chat.chain().post()

    assert provider.seen[0].headers["accept-encoding"] == "identity"
    assert reply.content == body
    assert chat.gate.rows(1)[0]["tokens"] == TOKENS


def test_reply_that_inflates_in_many_pieces_is_whole(chat, provider):
    body = chat.api.stream("Hi " * 400_000).body
    provider.script("a", Reply([gzip.compress(body)], headers={"content-encoding": "gzip"}))

    assert chat.chain().post().content == body


def test_plain_bodies_labelled_gzip_pass_untouched(chat, provider):
    body, content = chat.api.stream("Hi").body, json.dumps(chat.api.request("a")).encode()
    provider.script("a", Reply([body], headers={"content-encoding": "gzip"}))

    reply = chat.chain().open(content=content, headers={"content-encoding": "gzip"})

    assert (b"".join(reply.iter_raw()), reply.headers["content-encoding"]) == (body, "gzip")
    assert provider.seen[0].raw == content


@pytest.mark.parametrize(
    "content",
    [b'{"model": "a", "messa', b"\xff\xfe", b"[" * 100_000],
    ids=["cut", "binary", "deep"],
)
def test_unreadable_request_passes_and_is_ledgered_as_such(chat, provider, content):
    provider.script(None, error(400, "Bad JSON."))

    reply = chat.chain("b").post(content=content)

    assert (reply.status_code, reply.json()["error"]["message"]) == (400, "Bad JSON.")
    assert [seen.raw for seen in provider.seen] == [content]
    assert chat.gate.rows(1)[0]["detail"].startswith("unparsed request")


def test_request_with_odd_shapes_or_a_lone_surrogate_still_falls_back(chat, provider):
    content = b'{"model":"a","stream":true,"tools":7,"messages":[3,'
    content += b'{"role":"user","content":"\\ud83d raven_seek"}]}'
    provider.script("a", error(429))
    provider.script("b", says("Hi"))

    reply = chat.chain("b").post(content=content, headers={"x-opencode-session-id": "s"})

    assert reply.status_code == 200
    assert provider.seen[1].raw == content.replace(b'"a"', b'"b"')


@pytest.mark.parametrize("junk", [b"data: {not json\n\n", b"data: \xff\n\n", b"data: [1]\n\n"])
def test_unreadable_event_passes_and_is_ledgered_as_such(each, provider, junk):
    stream = each.api.stream("Hello there")
    body = b"".join([*stream.head, junk, *stream.output, *stream.tail])
    provider.script("a", Reply([body]))

    assert each.chain("b").post().content == body

    (row,) = each.gate.rows(1)
    assert (row["status"], row["detail"], row["tokens"]) == (
        "ok",
        "unparsed response, passed through",
        TOKENS,
    )


def test_reply_with_no_content_type_gets_none(chat):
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
        reply = chat.post()

    assert (reply.content, list(reply.headers)) == (body, ["content-length"])


def test_page_in_place_of_a_reply_passes(chat, provider):
    provider.script("a", Reply([b"<html>Sign in to the Wi-Fi</html>"], headers={}))

    assert chat.chain("b").post().text == "<html>Sign in to the Wi-Fi</html>"
    assert "unparsed response" in chat.gate.rows(1)[0]["detail"]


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
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_other_requests_pass_untouched_and_unledgered(chat, provider, method, path, content):
    provider.script(None, json_reply({"ok": 1}, set_cookie="id=1"), says("Hi"))

    reply = chat.http.request(
        method, f"{provider.url}{path}?key=k1", content=content, headers={"authorization": "t"}
    )
    chat.post("marker")

    assert (reply.json(), reply.headers["set-cookie"]) == ({"ok": 1}, "id=1")
    seen = provider.seen[0]
    assert (seen.path, seen.raw, seen.headers["authorization"]) == (
        f"{path}?key=k1",
        content or b"",
        "t",
    )
    assert [row["model"] for row in chat.gate.rows(1)] == ["marker"]


def test_other_streams_are_not_buffered(chat, provider):
    go_on = threading.Event()
    provider.script(None, Reply([b"data: 1\n\n", go_on]))

    with chat.http.stream("GET", f"{provider.url}/events") as reply:
        assert next(reply.iter_raw()) == b"data: 1\n\n"
        go_on.set()


@pytest.mark.parametrize("content", [None, b"x"], ids=["GET", "POST"])
def test_request_that_no_server_answers_fails_as_with_no_proxy(gate, provider, content):
    provider.script(None, Reply([RESET]))
    dead = f"127.0.0.1:{closed_port()}"

    for proxy in (None, gate.url):
        for url in (f"http://{dead}/health", provider.url):
            with gate.client(proxy=proxy) as http, pytest.raises(httpx.TransportError):
                http.request("POST" if content else "GET", url, content=content)

    gate.wait_for_output(f"no response from {dead}")


def test_model_at_a_dead_port_gives_an_error_in_its_apis_form(chat):
    chat.base_url = f"http://127.0.0.1:{closed_port()}"

    assert "cannot connect" in chat.post().json()["error"]["message"]
