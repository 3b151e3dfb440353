"""The process of a command's gate when opencode loads no plugin, and so needs a proxy."""

import os
import signal
from urllib.parse import unquote, urlsplit

from ..launch.start_arguments import StartArguments, when_command_ends
from ..providers.network import shell_proxies
from .addon import REEVE
from .foreground import serve


def _upstream() -> list[str]:
    """The user's own proxy, which the gate then goes through."""
    if (given := shell_proxies().get("https")) is None:
        return []
    url = urlsplit(given)
    login, _, host = url.netloc.rpartition("@")
    with_login = ["--upstream-auth", unquote(login)] if login else []
    return ["--mode", f"upstream:{url.scheme}://{host}", *with_login]


def main() -> None:
    arguments = REEVE.arguments = StartArguments.receive()
    when_command_ends(lambda: signal.raise_signal(signal.SIGTERM))
    settings = {
        "reeve_home": arguments.home,
        "confdir": arguments.folder,  # a CA that is deleted when the command ends
        "proxyauth": f"reeve:{arguments.key}",
        "flow_detail": 0,
        "ssl_insecure": str(os.environ.get("NODE_TLS_REJECT_UNAUTHORIZED") == "0").lower(),
    }
    address = ["--listen-host", "127.0.0.1", "-p", str(arguments.port)]
    serve([*address, *_upstream(), *(f"--set={name}={value}" for name, value in settings.items())])


if __name__ == "__main__":
    main()
