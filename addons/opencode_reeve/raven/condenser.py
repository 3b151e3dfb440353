"""From a long result to what the caller gets, on the carried route and in place alike."""

from dataclasses import dataclass

from ..dialects import Call
from ..opencode.search_tools import Listing, read_listing
from . import digest, page_digest, shell_output
from .model import RavenModel
from .searches import Output


@dataclass(frozen=True)
class Condensed:
    text: str
    how: str
    is_digest: bool = False  # something was left out


async def condense(
    call: Call, output: Output, result: str, goal: str, model: RavenModel
) -> Condensed:
    if digest.size(result) <= model.settings.verbatim_bytes:
        return Condensed(result, "verbatim")
    listing = _listing(output, result)
    if output == "shell files" or (output == "listing" and not (listing and listing.matches)):
        files = digest.regrouped(listing) if listing and listing.files else result
        is_shorter = digest.size(files) < digest.size(result)
        return (
            Condensed(files, "regrouped by code") if is_shorter else Condensed(result, "verbatim")
        )
    try:
        text, how = await _digest(call, result, listing, goal, model)
    except TimeoutError:
        return Condensed(result, "raw, as Raven's model was late")
    if text is None:
        return Condensed(result, f"raw, as {how}")
    if digest.size(text) * 2 > digest.size(result):
        return Condensed(result, "raw, as a digest would not halve it")
    return Condensed(text, how, is_digest=True)


def _listing(output: Output, result: str) -> Listing | None:
    if output == "listing":
        return read_listing(result)
    if output == "shell files":
        return shell_output.read_files(result)
    return shell_output.read_matches(result) if output == "shell matches" else None


async def _digest(
    call: Call, result: str, listing: Listing | None, goal: str, model: RavenModel
) -> tuple[str | None, str]:
    if not model.routes():
        by_code = digest.by_code_alone(listing) if listing else None
        return by_code, "shortened by code" if by_code else "Raven has no model"
    asked = digest.question(call, goal, "")
    if listing:
        if digest.size(digest.with_findings("-", listing) or "") * 2 > digest.size(result):
            return None, "a digest would not halve it"  # known before a token is spent
        note = await model.ask(
            digest.INSTRUCTIONS, digest.question(call, goal, digest.lean(listing))
        )
        text = digest.with_findings(note, listing, asked)
    else:
        note = await model.ask(page_digest.INSTRUCTIONS, digest.question(call, goal, result))
        text = page_digest.with_findings(
            note, result, asked, lists_links="url" not in call.arguments
        )
    return text, "digest" if text else "Raven's model failed"
