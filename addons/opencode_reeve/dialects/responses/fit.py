import re

from ..call_ids import CallIds
from ..conversation import present
from ..jsonio import Json
from ..traits import IsOwn, Traits

MADE_BY_REEVE = "_reeve"  # in the id of an item that no provider has seen

_CALL_ID = re.compile(r".{1,64}")


def fit_history(body: Json, traits: Traits, is_own: IsOwn) -> None:
    if not isinstance(body.get("input"), list):
        return
    ids, items = CallIds(_CALL_ID), []
    for item in body["input"]:
        kind = item.get("type") if isinstance(item, dict) else "unknown"
        if kind == "reasoning":
            proof = item.get("encrypted_content") or item.get("id")
            if not proof or _is_foreign(proof, is_own):
                continue
        elif kind != "unknown" and "id" in item and _is_foreign(item["id"], is_own):
            del item["id"]  # it would be looked up, and its reasoning item missed
        if kind == "function_call":
            item["call_id"] = ids.call(str(item.get("call_id")))
        elif kind == "function_call_output":
            item["call_id"] = ids.result(str(item.get("call_id")))
        items.append(item)
    body["input"] = items


def is_made_by_reeve(proof: str) -> bool:
    return MADE_BY_REEVE in proof[:16]


def _is_foreign(proof: object, is_own: IsOwn) -> bool:
    return is_made_by_reeve(str(proof)) or not is_own(str(proof))


def fit_settings(body: Json, traits: Traits) -> None:
    body["model"] = traits.model
    traits.drop_refused(body, ("temperature", "top_p"))
    traits.cap(body, "max_output_tokens")
    reasoning = body.get("reasoning")
    if traits.reasons is False:
        body.pop("reasoning", None)
        if isinstance(body.get("include"), list):
            body["include"] = [it for it in body["include"] if it != "reasoning.encrypted_content"]
        if isinstance(body.get("text"), dict):
            body["text"].pop("verbosity", None)
    elif (
        traits.reasons and isinstance(reasoning, dict) and (effort := reasoning.pop("effort", None))
    ):
        reasoning |= present(effort=traits.effort_near(effort))
