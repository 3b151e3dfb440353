"""Which of a provider's models are free: by its own list, else by the catalog."""

import msgspec
from msgspec import Raw, Struct, field

from ..config.fallback import FreeSettings, FreeSource
from .catalog import Limit, Modalities, Model, Rates, decode_entry
from .registry import Registry

ZEN = "opencode"
_OPENROUTER = "openrouter"
_DEFAULT_FILTERS = {ZEN: "opencode-free", _OPENROUTER: "openrouter-free"}

type Listed = dict[str, Model | None]  # None for a model that its list does not describe


class _Architecture(Struct):
    input_modalities: list[str] = []
    output_modalities: list[str] = []


class _TopProvider(Struct):
    max_completion_tokens: int | None = None


class _Entry(Struct):
    """A model in OpenRouter's list. Other lists have only the id."""

    id: str
    context_length: int | None = None
    supported_parameters: list[str] | None = None
    architecture: _Architecture = field(default_factory=_Architecture)
    top_provider: _TopProvider = field(default_factory=_TopProvider)


class _List(Struct):
    data: list[Raw]


def source_of(provider: str, settings: FreeSettings, registry: Registry) -> FreeSource | None:
    """Where to fetch the provider's current list. For Zen the catalog has more detail."""
    if provider in settings.static:
        return None
    if provider in settings.sources or provider != _OPENROUTER:
        return settings.sources.get(provider)
    return FreeSource(url=f"{registry.providers[provider].base_url}/models")


def has_free_list(provider: str, settings: FreeSettings) -> bool:
    return provider in (*_DEFAULT_FILTERS, *settings.static, *settings.sources)


def read_list(content: bytes) -> Listed:
    """Raises ValueError if this is not a list of models. Invalid entries are skipped."""
    try:
        entries = msgspec.json.decode(content, type=_List).data
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not a list of models: {error}") from error
    return {entry.id: _described(entry) for raw in entries if (entry := decode_entry(raw, _Entry))}


def free_models(
    provider: str, settings: FreeSettings, registry: Registry, fetched: Listed | None
) -> Listed:
    if provider in settings.static:
        return {name: registry.model(provider, name) for name in settings.static[provider]}
    source = settings.sources.get(provider)
    kind = (source and source.filter) or _DEFAULT_FILTERS.get(provider, "openrouter-free")
    if fetched is None:
        # "all" means the source's own list, not every model in the catalog.
        fetched = {} if kind == "all" else dict.fromkeys(registry.catalog.model_names(provider))
    found = {name: registry.model(provider, name) or own for name, own in fetched.items()}
    return {name: model for name, model in found.items() if model and _is_free(name, model, kind)}


def _is_free(name: str, model: Model, kind: str) -> bool:
    if kind == "openrouter-free":
        return name.endswith(":free") or name == "openrouter/free"
    return kind == "all" or model.is_free


def _described(entry: _Entry) -> Model | None:
    if entry.supported_parameters is None:
        return None
    inputs = ["pdf" if kind == "file" else kind for kind in entry.architecture.input_modalities]
    return Model(
        tool_call="tools" in entry.supported_parameters,
        cost=Rates(input=0, output=0) if entry.id.endswith(":free") else None,
        limit=Limit(context=entry.context_length, output=entry.top_provider.max_completion_tokens),
        modalities=Modalities(inputs, entry.architecture.output_modalities),
    )
