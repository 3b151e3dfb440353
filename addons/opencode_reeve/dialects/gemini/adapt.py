"""Adapts a Gemini request to what one target accepts."""

from ...jsonio import Json, objects
from ..capabilities import Capabilities, IsOwn
from .decode import field
from .thinking import adapt_thinking

# Google's documented placeholder for the signature of a call that Gemini did not make.
PLACEHOLDER = "skip_thought_signature_validator"


def adapt_history(body: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
    for content in objects(body.get("contents")):
        if content.get("role") != "model":
            continue
        parts = objects(content.get("parts"))
        for part in parts:
            signature = part.get("thoughtSignature")
            if signature not in (None, PLACEHOLDER) and not is_own(str(signature)):
                del part["thoughtSignature"]
        # An unsigned thought is a summary for the user, and may be another model's.
        kept = [part for part in parts if not part.get("thought") or "thoughtSignature" in part]
        content["parts"] = kept or [{"text": "(no answer)"}]
        call = next((part for part in kept if field(part, "functionCall")), None)  # only the first
        if call and capabilities.checks_signatures and not field(call, "thoughtSignature"):
            call["thoughtSignature"] = PLACEHOLDER


def adapt_settings(body: Json, capabilities: Capabilities) -> None:
    if isinstance(config := body.get("generationConfig"), dict):
        capabilities.drop_refused(config, ("temperature", "topP", "topK"))
        capabilities.cap(config, "maxOutputTokens")
        adapt_thinking(config, capabilities)
