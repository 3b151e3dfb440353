"""The models.dev catalog. It runs to megabytes, so a model is decoded only when it is asked for."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct, field


class Tier(Struct):
    size: int = 0


class Rates(Struct):
    """US dollars for a million tokens."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    tier: Tier = field(default_factory=Tier)
    tiers: list["Rates"] = []
    context_over_200k: "Rates | None" = None


class Limit(Struct):
    context: int | None = None
    output: int | None = None


class Modalities(Struct):
    output: list[str] = []


class Route(Struct):
    """Where a model differs from its provider's others."""

    api: str | None = None
    npm: str | None = None
    shape: str | None = None


class Model(Struct):
    family: str | None = None
    status: str | None = None
    release_date: str | None = None
    tool_call: bool | None = None
    cost: Rates | None = None
    limit: Limit = field(default_factory=Limit)
    modalities: Modalities = field(default_factory=Modalities)
    provider: Route | None = None


class Listing(Struct):
    """One provider's entry."""

    models: dict[str, Raw]
    api: str | None = None
    npm: str | None = None
    env: list[str] = []


class Catalog:
    def __init__(self, content: bytes = b"{}") -> None:
        """Raises ValueError if `content` is not a JSON object. An odd entry costs only itself."""
        self.listings: dict[str, Listing] = {}
        try:
            entries = msgspec.json.decode(content, type=dict[str, Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a catalog: {error}") from error
        for name, entry in entries.items():
            with suppress(msgspec.DecodeError):
                self.listings[name] = msgspec.json.decode(entry, type=Listing)

    def model(self, provider: str, name: str) -> Model | None:
        try:
            return msgspec.json.decode(self.listings[provider].models[name], type=Model)
        except (KeyError, msgspec.DecodeError):
            return None

    def model_names(self, provider: str) -> Iterator[str]:
        return iter(self.listings[provider].models if provider in self.listings else ())
