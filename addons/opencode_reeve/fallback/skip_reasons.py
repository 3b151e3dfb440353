"""Whether a target can take a request, as far as can be told without sending it."""

from ..dialects import Request, UntranslatableError
from .targets import Target

# Text runs to 3 or 4 bytes a token. In doubt the request is sent, and the provider counts.
_MOST_BYTES_A_TOKEN = 6


def skip_reason(target: Target, request: Request, requested: Target) -> str | None:
    catalog_entry, first_host = target.catalog_entry, requested.provider
    if not target.on_clients_account:
        if server_state_field := request.server_state_field:
            return f"{server_state_field} ties the request to {first_host}"
        if target.provider != first_host and any(media.held for media in request.media):
            return f"an attached file is kept at {first_host}"
    if catalog_entry and catalog_entry.status == "deprecated":
        return "the catalog says that it is no longer served"
    if catalog_entry and catalog_entry.tool_call is False and request.tools():
        return "it calls no tools"
    if modality := unsupported_modality(target, request, requested):
        return f"it takes no {modality} input"
    if target.dialect is not requested.dialect:
        try:
            request.portable_tools  # noqa: B018
        except UntranslatableError as reason:
            return f"it speaks {target.dialect.name}, and in the request {reason}"
    return None


def unsupported_modality(target: Target, request: Request, requested: Target) -> str | None:
    translated = target.dialect is not requested.dialect
    for modality in (media.modality for media in request.media):
        is_untranslatable = translated and modality not in target.dialect.modalities
        if is_untranslatable or target.takes_input(modality) is False:
            return modality
    return None


def is_too_small(target: Target, request: Request) -> bool:
    most_bytes = (target.limit.window or 0) * _MOST_BYTES_A_TOKEN
    # The size of an attachment says little of its tokens.
    return bool(most_bytes) and request.is_larger_than(most_bytes) and not request.media
