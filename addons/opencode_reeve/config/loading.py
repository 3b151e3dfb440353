"""From a file to typed settings, with messages that say where and why."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .jsonc import ConfigError, Document, KeyPath, is_comment_key

_PLAIN_CAUSES = {
    "dict_type": "must be an object, in { }",
    "model_type": "must be an object, in { }",
    "list_type": "must be a list, in [ ]",
    "missing": "is missing",
}


class Section(BaseModel):
    """An object in a settings file. Unknown keys get a warning, not an error."""

    model_config = ConfigDict(
        extra="allow",
        str_strip_whitespace=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    # Keys from the files of the tools that Reeve replaces.
    HARMLESS: ClassVar[tuple[str, ...]] = ()  # not settings there either, so ignored silently
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = ()  # ignored with a warning

    @model_validator(mode="before")
    @classmethod
    def _drop_comment_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: _uncommented(item) for key, item in _uncommented(value).items()}


def _uncommented(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if not is_comment_key(key)}


def load[S: Section](kind: type[S], document: Document) -> tuple[S, list[str]]:
    """The settings in a document, and warnings about it."""
    if repeated := document.repeated_key():
        raise ConfigError(repeated)
    try:
        settings = kind.model_validate(document.value)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            cause = _PLAIN_CAUSES.get(problem["type"]) or problem["msg"]
            cause = cause.removeprefix("Value error, ").replace("Input should", "must")
            problems.append(document.about(_as_written(document, problem["loc"]), cause))
        raise ConfigError("\n".join(problems)) from None
    unused = list(_unused(settings, ()))
    warnings = [document.about(keys, warning) for keys, warning in unused if warning]
    if ignored := [".".join(map(str, keys)) for keys, warning in unused if not warning]:
        warnings.append(f"{document.path}: these keys are ignored: {', '.join(ignored)}")
    return settings, warnings


def nearest(word: str, known: Iterable[str], likeness: float = 0.3) -> str:
    """A "did you mean" ending for a message, or nothing if no known word is close."""
    found = get_close_matches(word, list(known), n=1, cutoff=likeness)
    return f'; did you mean "{found[0]}"?' if found else ""


def _as_written(document: Document, keys: KeyPath) -> KeyPath:
    """Leave out the key that a short form implies, such as `targets` of a bare list."""
    value, written = document.value, []
    for key in keys:
        if isinstance(value, list) and isinstance(key, str):
            continue
        written.append(key)
        with suppress(LookupError, TypeError):
            value = value[key]
    return tuple(written)


def _unused(value: Any, keys: KeyPath) -> Iterator[tuple[KeyPath, str | None]]:
    """Each key that sets nothing, with its warning; None for one in `WITHOUT_EFFECT`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _unused(item, (*keys, key))
    elif isinstance(value, Section):
        fields = {field.alias or name: name for name, field in type(value).model_fields.items()}
        for key in value.model_extra or ():
            if key in value.WITHOUT_EFFECT:
                yield (*keys, key), None
            elif key not in value.HARMLESS:
                yield (*keys, key), "unknown key" + nearest(key, [*fields, *value.WITHOUT_EFFECT])
        for key, name in fields.items():
            yield from _unused(getattr(value, name), (*keys, key))
