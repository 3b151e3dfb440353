"""Keeps Reeve's lines readable among mitmproxy's, and harmless to the terminal."""

import logging
import sys

from ..config.terminal import printable

_PACKAGE = __name__.partition(".")[0]


class _Printable(logging.Handler):
    """Model and host names come from outside, and must not reach a terminal as escape codes.

    It prints nothing itself: it sees each of the package's records before mitmproxy's handlers.
    """

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = printable(record.getMessage()), ()


def prepare_logging(*, verbose: bool) -> None:
    logging.getLogger(_PACKAGE).handlers = [_Printable()]
    # Four lines for each connection, half of them about the relay, would bury the rest. Also,
    # the address that mitmproxy announces is out of date once Reeve moves it to loopback.
    for name in ("mitmproxy.proxy.server", "mitmproxy.proxy.mode_servers", "httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.NOTSET if verbose else logging.WARNING)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        # Else a log file gets the banner with the first flow, and a narrow encoding raises.
        reconfigure(line_buffering=True, errors="backslashreplace")
