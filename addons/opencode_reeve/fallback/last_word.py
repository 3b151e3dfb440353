"""What the client gets when no target has answered."""

import math

from ..providers.credentials import MASK
from .attempt import Attempt
from .client import WholeReply
from .targets import Target
from .verdicts import Action

_CLIENTS_OWN = (Action.BAD_REQUEST, Action.CLIENT)
# opencode's retries span a little over a minute. For a longer wait, compacting helps more.
_WORTH_WAITING_SECONDS = 60
_QUOTED_CHARACTERS = 500


def failures(attempts: list[Attempt]) -> str:
    return "; ".join(
        f"{it.target.ref}: {f'{it.code} ' if it.code else ''}{it.failure.reason}"
        for it in attempts
        if it.failure
    )


def last_word(asked: Target, attempts: list[Attempt]) -> WholeReply:
    """The asked model's own error, so that the client's retry and compaction work."""
    summary = f"Reeve: no model answered. {failures(attempts)}"
    if own := [attempt for attempt in attempts if attempt.target is asked]:
        return own[-1].unseen or WholeReply.error(asked.dialect, 502, summary)
    found = [attempt.failure for attempt in attempts if attempt.failure]
    overflowed = any(it.action is Action.LARGER_WINDOW for it in found)
    passing = [it for it in found if not it.lasting and it.action is not Action.LARGER_WINDOW]
    wait = min((it.wait_seconds or 0 for it in passing), default=math.inf)
    if overflowed and wait > _WORTH_WAITING_SECONDS:
        # Clients know an overflow by this code, or by these words.
        message = f"{summary}. The prompt is too long: it exceeds the context window."
        return WholeReply.error(asked.dialect, 400, message, "context_length_exceeded")
    if passing:
        limited = any(attempt.code == 429 for attempt in attempts)
        reply = WholeReply.error(asked.dialect, 429 if limited else 503, summary)
        if wait:
            reply.headers["retry-after"] = str(math.ceil(wait))
        return reply
    for attempt in attempts:
        if attempt.failure and attempt.failure.action in _CLIENTS_OWN and attempt.error:
            said = attempt.error.message.replace(attempt.target.credential.secret or MASK, MASK)
            message = f"{summary}. {attempt.target.ref} said: {said[:_QUOTED_CHARACTERS]}"
            return WholeReply.final_error(asked.dialect, 400, message)
    return WholeReply.final_error(asked.dialect, 424, summary)
