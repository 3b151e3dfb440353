"""Finds the gate that runs for a home, or starts one. This does not import mitmproxy."""

import base64
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

import httpx
from filelock import FileLock

from ..config.address import Address
from ..config.files import for_owner, make_private_dir
from ..config.problem import ReeveError
from ..opencode.launch import LAUNCH_HEADER, Launch

USUAL_PORT = 8080
_START_SECONDS = 60
_EXIT_SECONDS = 3
# The arguments come by the environment, since other users can read a command line.
_ARGUMENTS = "REEVE_MITMDUMP_ARGUMENTS"
_MITMDUMP = (
    "import json, os; from mitmproxy.tools.main import mitmdump; "
    f"mitmdump(json.loads(os.environ.pop({_ARGUMENTS!r})))"
)


class GateError(ReeveError):
    """Says, in a line, why there is no gate."""


@dataclass(frozen=True)
class Link:
    """A running gate."""

    address: Address
    http: httpx.Client  # for requests to Reeve itself

    @property
    def url(self) -> str:
        """Without a login."""
        return str(self.http.base_url).rstrip("/")


def script() -> Path:
    package = Path(__file__).parents[1]
    installed = package / "addon" / "reeve.py"
    return installed if installed.exists() else package.parent / "reeve.py"


def start_mitmdump(arguments: list[str], log: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
    """In a process group of its own, so that Ctrl-C in one client does not end it for all."""
    with open(log, "wb", opener=for_owner) as output:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _MITMDUMP],
            env=env | {_ARGUMENTS: json.dumps(["-s", str(script()), *arguments])},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )


def wait_for_address(process: subprocess.Popen[bytes], home: Path, log: Path) -> Address:
    stale, deadline = Address.read(home), time.monotonic() + _START_SECONDS
    while (address := Address.read(home)) == stale or address is None:
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            said = log.read_text(encoding="utf-8", errors="replace")
            cause = said.partition("Reeve does not start: ")[2].partition("\nError logged")[0]
            raise GateError(cause.strip() or f"the gate did not start; see {log}")
        time.sleep(0.01)
    return address


@contextmanager
def running(home: Path) -> Iterator[Link | None]:
    """The gate of this home, if there is one, kept up for as long as the block runs."""
    address = Address.read(home)
    with ExitStack() as stack:
        yield _leased(address, stack) if address else None


@contextmanager
def gate(home: Path) -> Iterator[Link]:
    """The gate of this home, started if need be. One that was exits after its last user."""
    with ExitStack() as stack:
        try:
            make_private_dir(home)
            with FileLock(home / "start.lock", mode=0o600):
                link = stack.enter_context(running(home)) or _leased(_start(home), stack)
        except OSError as error:
            raise GateError(f"{error.filename or home}: {error.strerror}") from error
        if link is None:
            raise GateError(f"the gate does not answer; see {home / 'mitmdump.log'}")
        yield link


def _leased(address: Address, stack: ExitStack) -> Link | None:
    url = httpx.URL(address.url)
    headers = {"authorization": f"Bearer {address.key}"}
    if url.userinfo:
        headers["proxy-authorization"] = proxy_login(address.url)
    http = httpx.Client(
        base_url=url.copy_with(userinfo=b""), headers=headers, trust_env=False, verify=False
    )
    stack.enter_context(http)
    with suppress(GateError):
        stack.enter_context(lease(http))
        return Link(address, http)
    return None


@contextmanager
def lease(http: httpx.Client, launch: Launch | None = None) -> Iterator[None]:
    """Keeps the gate up, and has it know of a launch, for as long as the block runs."""
    body = asdict(launch) if launch else {}
    try:
        reply = http.send(http.build_request("POST", "/reeve/lease", json=body), stream=True)
    except httpx.HTTPError as error:
        raise GateError("the gate does not answer") from error
    with closing(reply):
        if reply.headers.get("x-reeve") != "lease":
            raise GateError("the gate has stopped")
        yield


@contextmanager
def paid_by_this_shell(http: httpx.Client) -> Iterator[str]:
    """Makes the client's requests those of a new launch, and yields its id."""
    launch = Launch(secrets.token_hex(8))
    with lease(http, launch):
        http.headers[LAUNCH_HEADER] = launch.id
        yield launch.id


def wait_for_idle_gate_to_go(home: Path) -> None:
    """One that a command started keeps its port for a moment after the command has ended."""
    address, deadline = Address.read(home), time.monotonic() + _EXIT_SECONDS
    port = urlsplit(address.url).port if address else None
    while port and not _is_free(port) and time.monotonic() < deadline:
        time.sleep(0.05)


def proxy_login(url: str) -> str:
    login = unquote(urlsplit(url).netloc.rpartition("@")[0])
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _start(home: Path) -> Address:
    port = os.environ.get("REEVE_PORT") or str(USUAL_PORT if _is_free(USUAL_PORT) else 0)
    if not port.isdecimal() or not _is_free(int(port)):
        raise GateError(f"port {port} is not free. Unset REEVE_PORT, or give it another.")
    arguments = ["--listen-host", "127.0.0.1", "-p", port, *_upstream(home)]
    arguments += ["--set", f"reeve_home={home}", "--set", "reeve_until_idle=true"]
    log = home / "mitmdump.log"
    return wait_for_address(start_mitmdump(arguments, log, dict(os.environ)), home, log)


def _is_free(port: int) -> bool:
    with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _upstream(home: Path) -> list[str]:
    """The user's own proxy, which the gate then goes through."""
    proxies = getproxies()
    given = proxies.get("https") or proxies.get("all") or proxies.get("http")
    # With Reeve's variables set, the proxy is a gate that has since stopped.
    if not given or os.environ.get("NODE_EXTRA_CA_CERTS") == str(home / "ca-bundle.pem"):
        return []
    url = urlsplit(given if "://" in given else f"http://{given}")
    if url.scheme not in ("http", "https"):
        raise GateError(f"Reeve cannot go through a {url.scheme} proxy, only an HTTP one")
    login, _, host = url.netloc.rpartition("@")
    return ["--mode", f"upstream:{url.scheme}://{host}"] + [
        "--upstream-auth",
        unquote(login),
    ] * bool(login)
