"""Where the gate that the user started is running, for the commands that use it."""

import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from .files import write_private
from .paths import token_file

_FILE = "address.json"


class Address(msgspec.Struct):
    """What a running gate publishes in address.json."""

    url: str  # with the proxy's login, if it has one
    key: str  # valid for this process only
    ca_bundle: str
    upstream: dict[str, str] = {}  # the proxies that it goes through, by the scheme of a URL

    def write(self, home: Path) -> None:
        write_private(home / _FILE, msgspec.json.encode(self))

    def withdraw(self, home: Path) -> None:
        if Address.read(home) == self:
            (home / _FILE).unlink(missing_ok=True)

    @staticmethod
    def read(home: Path) -> "Address | None":
        with suppress(OSError, ValueError):
            return msgspec.json.decode((home / _FILE).read_bytes(), type=Address)
        return None


def token_of(home: Path) -> str:
    """The panel's token, made on first use. If it cannot be saved, no browser can log in."""
    file = token_file(home)
    with suppress(OSError, ValueError):
        if saved := file.read_text(encoding="utf-8-sig").strip():
            return saved
    token = secrets.token_urlsafe(24)
    with suppress(OSError):
        write_private(file, token.encode())
    return token
