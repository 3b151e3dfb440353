"""Turns a long search result into a digest, or keeps it raw. Every route of Raven's uses it."""

from asyncio import to_thread
from dataclasses import dataclass

from ..config.raven import RavenSettings
from ..dialects import Call
from ..opencode.search_results import SearchResult, read_glob, read_grep
from . import digest, page_digest, shell_output
from .digest import size
from .model import RavenModel
from .searches import Output
from .shell import ShellSearch

# About a million tokens, which fills the largest context windows. opencode cuts a result at 50 KB.
MAX_BYTES = 4 << 20

_NOT_HALVED = "a digest would not halve it"


@dataclass(frozen=True)
class Condensed:
    """What the caller gets in place of a result."""

    text: str
    how: str  # for the log
    is_digest: bool = False  # something was left out


class _KeepRawError(Exception):
    """The result cannot be condensed. The message says why."""


def is_out_of_range(result: str, settings: RavenSettings) -> bool:
    """Whether a result is too short to need condensing, or too long to be read."""
    return len(result) > MAX_BYTES or not settings.verbatim_bytes < size(result) <= MAX_BYTES


async def condense(
    call: Call, output: Output | None, result: str, goal: str, model: RavenModel
) -> Condensed:
    if output is None or is_out_of_range(result, model.settings):
        return Condensed(result, "verbatim")
    try:
        if output == "page":
            return _if_halved(await _of_page(call, result, goal, model), "digest", result)
        parsed = await to_thread(read, output, result)
        if parsed is None:
            raise _KeepRawError("some lines cannot be parsed")
        if not parsed.matches:
            text = await to_thread(digest.regrouped, parsed)
            if size(text) < size(result):
                return Condensed(text, "regrouped by code")
            return Condensed(result, "verbatim")
        if not model.routes():
            by_code = await to_thread(digest.without_model, parsed)
            return _if_halved(by_code, "shortened by code", result)
        return _if_halved(await _of_matches(call, parsed, result, goal, model), "digest", result)
    except TimeoutError:
        return Condensed(result, "raw, as Raven's model timed out")
    except _KeepRawError as reason:
        return Condensed(result, f"raw, as {reason}")


def read(output: Output, result: str) -> SearchResult | None:
    if isinstance(output, ShellSearch):
        return shell_output.read(output.prints, result) if output.prints else None
    return read_grep(result) if output == "matches" else read_glob(result)


async def _of_matches(
    call: Call, parsed: SearchResult, result: str, goal: str, model: RavenModel
) -> str | None:
    if size("\n".join(await to_thread(digest.locations, parsed))) * 2 > size(result):
        raise _KeepRawError(_NOT_HALVED)  # known before a token is spent
    compact = await to_thread(digest.compact, parsed)
    note = await model.ask(digest.INSTRUCTIONS, digest.question(call, goal, compact))
    return await to_thread(digest.with_findings, note, parsed, digest.question(call, goal, ""))


async def _of_page(call: Call, result: str, goal: str, model: RavenModel) -> str | None:
    if not model.routes():
        raise _KeepRawError("Raven has no model")
    note = await model.ask(page_digest.INSTRUCTIONS, digest.question(call, goal, result))
    prompt, lists_links = digest.question(call, goal, ""), "url" not in call.arguments
    return await to_thread(page_digest.with_findings, note, result, prompt, lists_links=lists_links)


def _if_halved(text: str | None, how: str, result: str) -> Condensed:
    if text is None:
        raise _KeepRawError("Raven's model failed")
    if size(text) * 2 > size(result):
        raise _KeepRawError(_NOT_HALVED)
    return Condensed(text, how, is_digest=True)
