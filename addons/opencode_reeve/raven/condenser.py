"""From a long result to what the caller gets, on the carried route and in place alike."""

from asyncio import to_thread
from dataclasses import dataclass

from ..config.raven import RavenSettings
from ..dialects import Call
from ..opencode.search_results import Listing, read_glob, read_grep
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
    text: str
    how: str
    is_digest: bool = False  # something was left out


class _StaysRawError(Exception):
    """Says why."""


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
        listing = await to_thread(read, output, result)
        if listing is None:
            raise _StaysRawError("code cannot account for every line")
        if not listing.matches:
            return await _regrouped(listing, result)
        if not model.routes():
            by_code = await to_thread(digest.by_code_alone, listing)
            return _if_halved(by_code, "shortened by code", result)
        return _if_halved(await _of_matches(call, listing, result, goal, model), "digest", result)
    except TimeoutError:
        return Condensed(result, "raw, as Raven's model was late")
    except _StaysRawError as reason:
        return Condensed(result, f"raw, as {reason}")


def read(output: Output, result: str) -> Listing | None:
    if isinstance(output, ShellSearch):
        return shell_output.read(output.form, result) if output.form else None
    return read_grep(result) if output == "matches" else read_glob(result)


async def _regrouped(listing: Listing, result: str) -> Condensed:
    text = await to_thread(digest.regrouped, listing)
    is_shorter = size(text) < size(result)
    return Condensed(text, "regrouped by code") if is_shorter else Condensed(result, "verbatim")


async def _of_matches(
    call: Call, listing: Listing, result: str, goal: str, model: RavenModel
) -> str | None:
    if size("\n".join(await to_thread(digest.locations, listing))) * 2 > size(result):
        raise _StaysRawError(_NOT_HALVED)  # known before a token is spent
    lean = await to_thread(digest.lean, listing)
    note = await model.ask(digest.INSTRUCTIONS, digest.question(call, goal, lean))
    return await to_thread(digest.with_findings, note, listing, digest.question(call, goal, ""))


async def _of_page(call: Call, result: str, goal: str, model: RavenModel) -> str | None:
    if not model.routes():
        raise _StaysRawError("Raven has no model")
    note = await model.ask(page_digest.INSTRUCTIONS, digest.question(call, goal, result))
    asked, lists_links = digest.question(call, goal, ""), "url" not in call.arguments
    return await to_thread(page_digest.with_findings, note, result, asked, lists_links=lists_links)


def _if_halved(text: str | None, how: str, result: str) -> Condensed:
    if text is None:
        raise _StaysRawError("Raven's model failed")
    if size(text) * 2 > size(result):
        raise _StaysRawError(_NOT_HALVED)
    return Condensed(text, how, is_digest=True)
