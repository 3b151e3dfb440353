"""An addon that keeps credentials out of the flows that mitmproxy prints, shows and saves.

mitmproxy sends the same objects that it saves, so a message can stay masked only once it is sent.
A response with no body is sent after it is saved. It is therefore masked for the `response` hook,
restored in the `update` hook that follows, and masked again when its flow has ended.
"""

import asyncio
from collections.abc import Sequence
from weakref import WeakKeyDictionary, WeakSet

from mitmproxy import ctx, hooks, http
from mitmproxy.flow import Flow

from .flows import mask_keys, masked_headers
from .inspection import shows_headers

_RECHECK_SECONDS = 0.1


class Redaction:
    def __init__(self) -> None:
        self._flows: WeakSet[http.HTTPFlow] = WeakSet()
        self._real_headers: WeakKeyDictionary[Flow, http.Headers] = WeakKeyDictionary()
        self._unsent: set[http.HTTPFlow] = set()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        self._flows.add(flow)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        mask_keys(flow)

    def response(self, flow: http.HTTPFlow) -> None:
        if flow.response and shows_headers():
            if flow.live:
                self._real_headers[flow] = flow.response.headers
            self._mask(flow)

    def update(self, flows: Sequence[Flow]) -> None:
        for flow in flows:
            headers = self._real_headers.pop(flow, None)
            if headers is not None and isinstance(flow, http.HTTPFlow) and flow.response:
                flow.response.headers = headers
                self._unsent.add(flow)
                asyncio.get_running_loop().call_soon(self._mask_once_sent, flow)

    def websocket_start(self, flow: http.HTTPFlow) -> None:
        self._mask(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._mask(flow)

    def http_connect_error(self, flow: http.HTTPFlow) -> None:
        mask_keys(flow)

    def done(self) -> None:
        """Open flows are saved at exit. After a script reload they continue, and need keys."""
        if ctx.master.should_exit.is_set():
            for flow in list(self._flows):
                self._mask(flow)

    def _mask_once_sent(self, flow: http.HTTPFlow) -> None:
        if flow not in self._unsent:
            return
        if flow.live:  # someone has intercepted it, or its request is still arriving
            asyncio.get_running_loop().call_later(_RECHECK_SECONDS, self._mask_once_sent, flow)
        else:
            self._mask(flow)
            ctx.master.addons.trigger(hooks.UpdateHook([flow]))

    def _mask(self, flow: http.HTTPFlow) -> None:
        self._unsent.discard(flow)
        mask_keys(flow)
        if flow.response:
            flow.response.headers = masked_headers(flow.response.headers)


# One for the process, as flows outlast a script reload.
REDACTION = Redaction()
