"""The page's edits to fallback.jsonc. Providers and their keys never reach the page."""

import hashlib
from pathlib import Path

from msgspec import Struct

from ..config import editing, jsonc
from ..config.fallback import FallbackSettings, Policy
from ..config.files import rewrite
from ..config.jsonc import ConfigError, is_comment_key
from ..config.loading import load
from ..fallback.chains import Chains
from ..fallback.problems import problems
from ..jsonio import Json


class ChangedMeanwhileError(Exception):
    """The file has changed since the page read it."""


class Edit(Struct):
    """The page's form, as it is to be saved."""

    version: str
    chains: dict[str, list[str]]
    chain_for_model: dict[str, str]
    policy: Json


def read(path: Path, chains: Chains) -> Json:
    """Blocks, and raises ConfigError."""
    text = jsonc.exact_text(path)
    settings, _ = load(FallbackSettings, jsonc.parse(text, path))
    known = set(Policy.model_fields)
    return {
        "file": str(path),
        "version": _version(text),
        "is_derived": not settings.chains,
        "chains": {
            name: chain.targets for name, chain in (settings.chains or chains.by_name).items()
        },
        "chain_for_model": settings.chain_for_model,
        "policy": settings.policy.model_dump(include=known, exclude_unset=True),
        "defaults": Policy().model_dump(),
    }


def save(path: Path, edit: Edit, chains: Chains) -> None:
    """Blocks, and raises ConfigError or ChangedMeanwhileError."""
    text = jsonc.exact_text(path)
    if _version(text) != edit.version:
        raise ChangedMeanwhileError(
            f"{path} has changed since this page read it. Nothing was saved."
        )
    document = jsonc.parse(text, path)
    before, written = load(FallbackSettings, document)[0], document.value
    for section, new in _sections(edit, written).items():
        if new or section in written:
            text = editing.with_changes(text, (section,), written.get(section), new)
    after, _ = load(FallbackSettings, jsonc.parse(text, path))
    if mistakes := _invalid(after, chains) - _invalid(before, chains):
        raise ConfigError("\n".join(sorted(mistakes)))
    rewrite(path, text)


def _sections(edit: Edit, written: Json) -> dict[str, Json]:
    """In the forms that the file already uses, and with the keys that the page does not know."""
    old_chains, old_policy = written.get("chains", {}), written.get("policy", {})
    return {
        "chains": {
            name: old | {"targets": targets}
            if isinstance(old := old_chains.get(name), dict)
            else targets
            for name, targets in edit.chains.items()
        },
        "chain_for_model": edit.chain_for_model,
        "policy": {
            k: v
            for k, v in old_policy.items()
            if k not in Policy.model_fields and not is_comment_key(k)
        }
        | edit.policy,
    }


def _invalid(settings: FallbackSettings, chains: Chains) -> set[str]:
    found = problems(Chains(settings, chains.registry))
    return {problem.text for problem in found if problem.is_invalid}


def _version(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
