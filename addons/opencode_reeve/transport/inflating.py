"""Decompresses a body piece by piece, so that a small one cannot take all memory."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial

# Providers take 20 to 50 MB. A larger body passes unread, with no fallback.
MAX_PARSED_BYTES = 128 << 20
_PIECE_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class TooLargeError(Exception):
    """A body inflates to more than MAX_PARSED_BYTES."""


def inflate(content: bytes, encoding: str) -> bytes:
    """`encoding` is a Content-Encoding. Raises TooLargeError, or ValueError if it is unreadable."""
    name = encoding.strip().lower()
    if name in ("", "identity"):
        return content
    if name not in _DECODERS:
        raise ValueError(f"unknown content encoding {encoding[:40]!r}")
    # Closed on the way out, as a traceback would keep all that it holds.
    with io.BytesIO() as body:
        for piece in _DECODERS[name](content) if content else ():
            if body.tell() + len(piece) > MAX_PARSED_BYTES:
                raise TooLargeError(f"the body inflates to over {MAX_PARSED_BYTES >> 20} MB")
            body.write(piece)
        return body.getvalue()


def _zlib_pieces(content: bytes) -> Iterator[bytes]:
    """Clients mix up gzip, zlib and bare deflate, so the first bytes decide."""
    try:
        if content.startswith(_GZIP_MAGIC):
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
                yield from iter(partial(file.read, _PIECE_BYTES), b"")
            return
        has_header = content[0] & 0x0F == zlib.DEFLATED and int.from_bytes(content[:2]) % 31 == 0
        inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        source = io.BytesIO(content)
        while not inflater.eof:
            packed = inflater.unconsumed_tail or source.read(_PIECE_BYTES)
            piece = inflater.decompress(packed, _PIECE_BYTES)
            if not (packed or piece or inflater.eof):
                raise EOFError("it is cut short")
            yield piece
    except (zlib.error, gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"broken gzip or deflate: {error}") from error


def _zstd_pieces(content: bytes) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd  # noqa: PLC0415
    else:
        from backports import zstd  # noqa: PLC0415

    try:
        with zstd.ZstdFile(io.BytesIO(content)) as file:
            yield from iter(partial(file.read, _PIECE_BYTES), b"")
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(f"broken zstd: {error}") from error


def _brotli_pieces(content: bytes) -> Iterator[bytes]:
    import brotli  # type: ignore[import-untyped]  # noqa: PLC0415

    inflater = brotli.Decompressor()
    try:
        yield inflater.process(content, output_buffer_limit=_PIECE_BYTES)
        while not inflater.is_finished():
            piece = inflater.process(b"", output_buffer_limit=_PIECE_BYTES)
            if not (piece or inflater.is_finished()):
                raise EOFError("it is cut short")
            yield piece
    except (brotli.error, EOFError) as error:
        raise ValueError(f"broken brotli: {error}") from error


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _zlib_pieces,
    "x-gzip": _zlib_pieces,
    "deflate": _zlib_pieces,
    "zstd": _zstd_pieces,
    "br": _brotli_pieces,
}
