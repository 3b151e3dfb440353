"""Requests and responses that Reeve cannot read, or did not expect, still pass."""

import gzip

import pytest

from tests.support.mitmdump import (
    closed_port,
)
from tests.support.provider import ScriptedResponse, error, says
from tests.support.wire import TOKENS


def test_response_compressed_against_our_wish_is_still_read(chat, provider):
    body = chat.api.stream("Hi").body
    packed = gzip.compress(body)
    provider.script(
        "a", ScriptedResponse([packed[:5], 0.01, packed[5:]], headers={"content-encoding": "gzip"})
    )

    response = chat.chain().post()

    assert provider.seen[0].headers["accept-encoding"] == "identity"
    assert response.content == body
    assert chat.gate.rows(1)[0]["tokens"] == TOKENS


def test_response_that_inflates_in_many_pieces_is_whole(chat, provider):
    body = chat.api.stream("Hi " * 10_000).body
    provider.script(
        "a", ScriptedResponse([gzip.compress(body)], headers={"content-encoding": "gzip"})
    )

    assert chat.chain().post().content == body


@pytest.mark.parametrize(
    "content",
    [b'{"model": "a", "messa', b"\xff\xfe", b"[" * 100_000],
    ids=["cut", "binary", "deep"],
)
def test_unreadable_request_passes_and_is_ledgered_as_such(chat, provider, content):
    provider.script(None, error(400, "Bad JSON."))

    response = chat.chain("b").post(content=content)

    assert (response.status_code, response.json()["error"]["message"]) == (400, "Bad JSON.")
    assert [seen.raw for seen in provider.seen] == [content]
    assert chat.gate.rows(1)[0]["detail"].startswith("unparsed request")


def test_request_with_odd_shapes_or_a_lone_surrogate_still_falls_back(chat, provider):
    content = b'{"model":"a","stream":true,"tools":7,"messages":[3,'
    content += b'{"role":"user","content":"\\ud83d raven_seek"}]}'
    provider.script("a", error(429))
    provider.script("b", says("Hi"))

    response = chat.chain("b").post(content=content, headers={"x-opencode-session-id": "s"})

    assert response.status_code == 200
    assert provider.seen[1].raw == content.replace(b'"a"', b'"b"')


@pytest.mark.parametrize("junk", [b"data: {not json\n\n", b"data: \xff\n\n", b"data: [1]\n\n"])
def test_unreadable_event_passes_and_is_ledgered_as_such(client, provider, junk):
    stream = client.api.stream("Hello there")
    body = b"".join([*stream.head, junk, *stream.output, *stream.tail])
    provider.script("a", ScriptedResponse([body]))

    assert client.chain("b").post().content == body

    (row,) = client.gate.rows(1)
    assert (row["status"], row["detail"], row["tokens"]) == (
        "ok",
        "unparsed response, passed through",
        TOKENS,
    )


def test_page_in_place_of_a_response_passes(chat, provider):
    provider.script("a", ScriptedResponse([b"<html>Sign in to the Wi-Fi</html>"], headers={}))

    assert chat.chain("b").post().text == "<html>Sign in to the Wi-Fi</html>"
    assert "unparsed response" in chat.gate.rows(1)[0]["detail"]


def test_model_at_a_dead_port_gives_an_error_in_its_apis_form(chat):
    chat.base_url = f"http://127.0.0.1:{closed_port()}"

    assert "cannot connect" in chat.post().json()["error"]["message"]
