"""Adapts a Responses API request to what one target accepts."""

import re

from ...jsonio import Json
from ..call_ids import CallIds
from ..capabilities import Capabilities, IsOwn
from ..conversation import present

MADE_BY_REEVE = "_reeve"  # in the id of an item that no provider has seen

_CALL_ID = re.compile(r".{1,64}")


def adapt_history(body: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
    if not isinstance(body.get("input"), list):
        return
    ids, items = CallIds(_CALL_ID), []
    for item in body["input"]:
        kind = item.get("type") if isinstance(item, dict) else "unknown"
        if kind == "reasoning":
            signature = item.get("encrypted_content") or item.get("id")
            if not signature or _is_foreign(signature, is_own):
                continue
        elif kind != "unknown" and "id" in item and _is_foreign(item["id"], is_own):
            del item["id"]  # the provider would look it up, and miss its reasoning item
        if kind == "function_call":
            item["call_id"] = ids.call(str(item.get("call_id")))
        elif kind == "function_call_output":
            item["call_id"] = ids.result(str(item.get("call_id")))
        items.append(item)
    body["input"] = items


def is_made_by_reeve(signature: str) -> bool:
    return MADE_BY_REEVE in signature[:16]


def _is_foreign(signature: object, is_own: IsOwn) -> bool:
    return is_made_by_reeve(str(signature)) or not is_own(str(signature))


def adapt_settings(body: Json, capabilities: Capabilities) -> None:
    body["model"] = capabilities.model
    capabilities.drop_refused(body, ("temperature", "top_p"))
    capabilities.cap(body, "max_output_tokens")
    reasoning = body.get("reasoning")
    if capabilities.reasons is False:
        body.pop("reasoning", None)
        if isinstance(include := body.get("include"), list):
            body["include"] = [name for name in include if name != "reasoning.encrypted_content"]
        if isinstance(body.get("text"), dict):
            body["text"].pop("verbosity", None)
    elif capabilities.reasons and isinstance(reasoning, dict):
        reasoning |= present(effort=capabilities.effort_near(reasoning.pop("effort", None)))
