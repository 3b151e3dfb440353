"""Whether a target can take a request, as far as can be told without sending it."""

from ..dialects import Request, UntranslatableError
from .targets import Target

# Text runs to 3 or 4 bytes a token. In doubt the request is sent, and the provider counts.
_MOST_BYTES_A_TOKEN = 6


def objection(target: Target, request: Request, asked: Target) -> str | None:
    listed, first_host = target.listed, asked.provider
    if not target.on_clients_account:
        if pinned_by := request.pinned_by:
            return f"{pinned_by} ties the request to {first_host}"
        if target.provider != first_host and any(media.held for media in request.media):
            return f"an attached file is kept at {first_host}"
    if listed and listed.status == "deprecated":
        return "the catalog says that it is no longer served"
    if listed and listed.tool_call is False and request.tools():
        return "it calls no tools"
    if modality := unseen_modality(target, request, asked):
        return f"it takes no {modality} input"
    if target.dialect is not asked.dialect:
        try:
            request.portable_tools  # noqa: B018
        except UntranslatableError as reason:
            return f"it speaks {target.dialect.name}, and in the request {reason}"
    return None


def unseen_modality(target: Target, request: Request, asked: Target) -> str | None:
    translated = target.dialect is not asked.dialect
    for modality in (media.modality for media in request.media):
        if target.sees(modality) is False or (
            translated and modality not in target.dialect.modalities
        ):
            return modality
    return None


def is_too_small(target: Target, request: Request) -> bool:
    window = target.limit.window
    # The size of an attachment says little of its tokens.
    return bool(
        window and request.is_larger_than(window * _MOST_BYTES_A_TOKEN) and not request.media
    )
