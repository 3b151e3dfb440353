"""What the client gets when no target has answered."""

import math

from ..providers.credentials import MASK
from ..transport.messages import BufferedResponse
from .attempt import Attempt
from .failures import Action
from .targets import Target

_CLIENTS_OWN = (Action.BAD_REQUEST, Action.CLIENT)
# opencode's retries span a little over a minute. For a longer wait, compacting helps more.
_WORTH_WAITING_SECONDS = 60
_QUOTED_CHARACTERS = 500


def describe_failures(attempts: list[Attempt]) -> str:
    failed = ((attempt, attempt.failure) for attempt in attempts if attempt.failure)
    return "; ".join(
        f"{attempt.target.ref}: {f'{attempt.code} ' if attempt.code else ''}{failure.reason}"
        for attempt, failure in failed
    )


def final_error_response(requested: Target, attempts: list[Attempt]) -> BufferedResponse:
    """The requested model's own error, so that the client's retry and compaction work."""
    summary = f"Reeve: no model answered. {describe_failures(attempts)}"
    if own := [attempt for attempt in attempts if attempt.target is requested]:
        return own[-1].error_response or BufferedResponse.error(requested.dialect, 502, summary)
    failures = [attempt.failure for attempt in attempts if attempt.failure]
    others = [failure for failure in failures if failure.action is not Action.LARGER_WINDOW]
    overflowed = len(others) < len(failures)
    temporary = [failure for failure in others if not failure.permanent]
    wait = min((failure.wait_seconds or 0 for failure in temporary), default=math.inf)
    if overflowed and wait > _WORTH_WAITING_SECONDS:
        # Clients know an overflow by this code, or by these words.
        message = f"{summary}. The prompt is too long: it exceeds the context window."
        return BufferedResponse.error(requested.dialect, 400, message, "context_length_exceeded")
    if temporary:
        limited = any(attempt.code == 429 for attempt in attempts)
        response = BufferedResponse.error(requested.dialect, 429 if limited else 503, summary)
        if wait:
            response.headers["retry-after"] = str(math.ceil(wait))
        return response
    for attempt in attempts:
        if attempt.failure and attempt.failure.action in _CLIENTS_OWN and attempt.error:
            quoted = attempt.error.message.replace(attempt.target.credential.secret or MASK, MASK)
            message = f"{summary}. {attempt.target.ref} said: {quoted[:_QUOTED_CHARACTERS]}"
            return BufferedResponse.final_error(requested.dialect, 400, message)
    return BufferedResponse.final_error(requested.dialect, 424, summary)
