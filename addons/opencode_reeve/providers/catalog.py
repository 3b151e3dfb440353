"""The models.dev catalog. It is several megabytes, so each model is decoded on demand."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct, field


class PriceTier(Struct):
    """A price tier, which applies to prompts of more than `size` tokens."""

    size: int = 0


class Rates(Struct):
    """US dollars for a million tokens."""

    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    tier: PriceTier = field(default_factory=PriceTier)
    tiers: list["Rates"] = []
    context_over_200k: "Rates | None" = None


class Limit(Struct):
    """A model's limits, in tokens."""

    context: int | None = None
    input: int | None = None
    output: int | None = None

    @property
    def window(self) -> int | None:
        return self.input or self.context


class Modalities(Struct):
    input: list[str] = []  # empty if unknown
    output: list[str] = []


class ModelApi(Struct):
    """A model's own URL and API, if they differ from its provider's."""

    api: str | None = None
    npm: str | None = None
    shape: str | None = None


class ReasoningOption(Struct):
    type: str = ""
    values: list[str | None] = []


class Model(Struct):
    """One model's entry."""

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
    provider: ModelApi | None = None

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
        """Raises ValueError if `content` is not a JSON object. Invalid entries are skipped."""
        try:
            entries = msgspec.json.decode(content, type=dict[str, Raw])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a models.dev catalog: {error}") from error
        decoded = {name: decode_entry(entry, ProviderListing) for name, entry in entries.items()}
        self.listings = {name: listing for name, listing in decoded.items() if listing}

    def model(self, provider: str, name: str) -> Model | None:
        entry = self.listings[provider].models.get(name) if provider in self.listings else None
        return None if entry is None else decode_entry(entry, Model)

    def model_names(self, provider: str) -> Iterator[str]:
        return iter(self.listings[provider].models if provider in self.listings else ())


def decode_entry[T](entry: Raw, kind: type[T]) -> T | None:
    """None for an entry of another shape, so that it does not spoil a whole list."""
    try:
        return msgspec.json.decode(entry, type=kind)
    except msgspec.DecodeError:
        return None
