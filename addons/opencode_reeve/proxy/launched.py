"""Requests from an opencode that a `reeve` command started: its mark, and its aliases."""

import base64
import binascii
from contextlib import suppress

from mitmproxy import connection, http

from ..opencode.launch import LAUNCH_HEADER, REAL_HOSTS

_LOGIN = "proxy-authorization"


def take_mark(flow: http.HTTPFlow) -> str | None:
    """The launch that a request names. The mark goes no further."""
    headers = flow.request.headers
    with suppress(binascii.Error):
        user, _, launch = (
            base64.b64decode(headers.get(_LOGIN, "")[6:]).decode("latin-1").partition(":")
        )
        if user == LAUNCH_HEADER:
            del headers[_LOGIN]
            return launch
    mark: str | None = headers.pop(LAUNCH_HEADER, None)
    return mark


def resolve_alias(flow: http.HTTPFlow) -> None:
    if real := REAL_HOSTS.get(flow.request.host):
        flow.request.host = real
        flow.server_conn = connection.Server(address=None)  # not through an upstream proxy
