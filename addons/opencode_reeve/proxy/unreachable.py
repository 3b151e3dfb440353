"""An addon that closes the connection when a server is unreachable, as happens with no proxy.

mitmproxy would answer with a 502 page, which curl and many scripts take for a success. A request
to a model does not come here: the relay answers it, with an error in its API's own form.
"""

import logging

from mitmproxy import http

logger = logging.getLogger(__name__)


class Unreachable:
    def error(self, flow: http.HTTPFlow) -> None:
        if flow.error and flow.killable and flow.client_conn.connected and not flow.response:
            flow.comment = flow.error.msg  # killing it replaces the message
            request = flow.request
            logger.info(
                "Reeve: no response from %s:%d: %s", request.host, request.port, flow.comment
            )
            flow.kill()
