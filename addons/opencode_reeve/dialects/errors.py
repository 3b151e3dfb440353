"""Providers' error bodies, and the error for a request that cannot be translated."""

from dataclasses import dataclass, field

from ..jsonio import Json, as_object, loads, objects
from .conversation import UntranslatableError

# Enough for any explanation. A body that echoes the prompt can be far longer.
_TEXT_LIMIT = 8192


@dataclass(frozen=True, slots=True)
class ApiError:
    """A provider's error. Its shape depends on the provider rather than on the API."""

    message: str = ""
    codes: tuple[str, ...] = ()  # the provider's own names for the cause, most specific first
    status: int | None = None  # the HTTP status that the body names
    wait: str | None = None  # how long the body says to wait, such as "48s"
    quotas: tuple[str, ...] = ()  # the names of the exceeded quotas
    headers: dict[str, str] = field(default_factory=dict)  # the upstream's, as a router quotes them
    is_blank: bool = False  # there was no body at all

    @classmethod
    def from_body(cls, body: bytes) -> "ApiError":
        try:
            payload = loads(body)
        except ValueError:
            payload = None
        if isinstance(payload, list) and payload:
            payload = payload[0]
        if isinstance(payload, dict):
            return cls.from_payload(payload)
        return cls(body[:_TEXT_LIMIT].decode(errors="replace"), is_blank=not body.strip())

    @classmethod
    def from_payload(cls, payload: Json) -> "ApiError":
        inner = payload.get("error")
        error: Json = inner if isinstance(inner, dict) else payload
        found = error.get("details")
        details = [found] if isinstance(found, dict) else objects(found)
        names = [detail.get("error_code") or detail.get("reason") for detail in details]
        names += [error.get("code"), error.get("type"), error.get("status")]
        texts = [error.get("message"), inner, error.get("detail")]
        numbers = [error.get("status_code"), error.get("code"), error.get("status")]
        waits = [detail.get("retryDelay") for detail in details] + [error.get("resets_in_seconds")]
        message = next((text for text in texts if isinstance(text, str)), "")
        metadata = as_object(error.get("metadata")) or {}
        if isinstance(raw := metadata.get("raw"), str):  # what the provider behind a router said
            message += f" {raw}"
        quoted = as_object(metadata.get("headers")) or {}
        exceeded = [quota for detail in details for quota in objects(detail.get("violations"))]
        return cls(
            message=message[:_TEXT_LIMIT],
            codes=tuple(name for name in names if isinstance(name, str) and name != "error"),
            status=next((n for n in numbers if isinstance(n, int) and 400 <= n < 600), None),
            wait=next((str(wait) for wait in waits if wait), None),
            quotas=tuple(str(quota.get("quotaId")) for quota in exceeded),
            headers={name.lower(): str(value) for name, value in quoted.items()},
        )


def no_equivalent(feature: str) -> UntranslatableError:
    return UntranslatableError(f"{feature} exists only in its own API")
