"""Compressed bodies: whole, broken, and far larger than they look."""

import gzip
import tracemalloc
import zlib
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given, strategies as st
from mitmproxy.net.encoding import encode

from opencode_reeve.transport import inflating
from opencode_reeve.transport.inflating import TooLargeError, inflate

ENCODINGS = ["gzip", "deflate", "zstd", "br"]
encodings = st.sampled_from(ENCODINGS)
bodies = st.builds(lambda part, times: part * times, st.binary(max_size=200), st.integers(1, 300))


@given(bodies, encodings, st.integers(-2, 2), st.integers(50, 5000))
def test_body_comes_back_whole_up_to_the_limit_and_no_further(body, encoding, room, piece):
    limit = max(len(body) + room, 0)
    with patch.multiple(inflating, MAX_PARSED_BYTES=limit, _PIECE_BYTES=piece):
        if len(body) <= limit:
            assert inflate(encode(body, encoding), encoding.upper()) == body
        else:
            with pytest.raises(TooLargeError):
                inflate(encode(body, encoding), encoding)


@given(bodies, encodings, st.data())
def test_body_that_is_cut_short_is_refused(body, encoding, data):
    packed = encode(body + b"end", encoding)
    with pytest.raises(ValueError, match="broken"):
        inflate(packed[: data.draw(st.integers(1, len(packed) - 1))], encoding)


@given(bodies, encodings, st.integers(0, 1000), st.binary(min_size=1, max_size=4))
def test_damage_raises_only_the_two_known_errors(body, encoding, at, junk):
    packed = encode(body, encoding)
    at %= len(packed) + 1
    with suppress(ValueError, TooLargeError):
        assert isinstance(inflate(packed[:at] + junk + packed[at + 1 :], encoding), bytes)


@given(bodies)
def test_other_forms_that_clients_send(body):
    assert inflate(zlib.compress(body, wbits=-15), "deflate") == body
    assert inflate(zlib.compress(body), "gzip") == body
    assert inflate(gzip.compress(body) * 2, "x-gzip") == body * 2
    assert inflate(encode(body, "zstd") * 2, "zstd") == body * 2
    assert inflate(body, "identity") == body


def test_unknown_encoding_is_named():
    with pytest.raises(ValueError, match="rot13"):
        inflate(b"{}", "rot13")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_memory_is_bounded_by_the_limit_and_not_by_the_body(encoding, monkeypatch):
    monkeypatch.setattr(inflating, "MAX_PARSED_BYTES", 4 << 20)
    packed = encode(bytes(64 << 20), encoding)

    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            inflate(packed, encoding)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 16 << 20
