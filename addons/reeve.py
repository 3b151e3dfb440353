"""Reeve for mitmproxy: mitmdump -s addons/reeve.py"""

import logging
import sys

try:
    from opencode_reeve.proxy.addon import REEVE
    from opencode_reeve.proxy.private_files import PrivateFiles
    from opencode_reeve.proxy.redaction import REDACTION
    from opencode_reeve.proxy.unreachable import Unreachable
except (ImportError, SyntaxError) as error:
    logging.getLogger(__name__).error(
        "Reeve cannot load in this mitmdump (%s, Python %s): %s.\n"
        "It needs Python 3.12 or later and its own packages, which mitmproxy's standalone and "
        "Homebrew builds cannot install. To install them and start Reeve, run this in its folder:\n"
        "  .ci/install && .venv/bin/mitmdump -s addons/reeve.py",
        sys.executable,
        sys.version.split()[0],
        error,
    )
else:
    addons = [REEVE, REDACTION, PrivateFiles(), Unreachable()]
