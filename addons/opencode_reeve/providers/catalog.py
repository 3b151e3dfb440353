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
    input: int | None = None
    output: int | None = None

    @property
    def window(self) -> int | None:
        return self.input or self.context


class Modalities(Struct):
    input: list[str] = []  # empty if unknown
    output: list[str] = []


class Endpoint(Struct):
    """Where a model differs from its provider's others."""

    api: str | None = None
    npm: str | None = None
    shape: str | None = None


class ReasoningOption(Struct):
    type: str = ""
    values: list[str | None] = []


class Model(Struct):
    family: str | None = None
    status: str | None = None
    release_date: str | None = None
    tool_call: bool | None = None
    temperature: bool | None = None
    reasoning: bool | None = None
    reasoning_options: list[ReasoningOption] | None = None
    interleaved: dict[str, str] | bool = False
    cost: Rates | None = None
    limit: Limit = field(default_factory=Limit)
    modalities: Modalities = field(default_factory=Modalities)
    provider: Endpoint | None = None

    @property
    def is_free(self) -> bool:
        return self.cost is not None and self.cost.input == 0 and self.cost.output == 0

    @property
    def is_current_chat_model(self) -> bool:
        # Speech and image models call no tools.
        return self.status is None and bool(self.tool_call) and self.modalities.output == ["text"]


class ProviderListing(Struct):
    """One provider's entry."""

    models: dict[str, Raw]
    api: str | None = None
    npm: str | None = None
    env: list[str] = []


class Catalog:
    def __init__(self, content: bytes = b"{}") -> None:
        """Raises ValueError if `content` is not a JSON object. An odd entry costs only itself."""
        self.listings: dict[str, ProviderListing] = {}
        try:
            entries = msgspec.json.decode(content, type=dict[str, Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a catalog: {error}") from error
        for name, entry in entries.items():
            with suppress(msgspec.DecodeError):
                self.listings[name] = msgspec.json.decode(entry, type=ProviderListing)

    def model(self, provider: str, name: str) -> Model | None:
        try:
            return msgspec.json.decode(self.listings[provider].models[name], type=Model)
        except (KeyError, msgspec.DecodeError):
            return None

    def model_names(self, provider: str) -> Iterator[str]:
        return iter(self.listings[provider].models if provider in self.listings else ())
