"""Shows opencode's permission requests and questions to the MCP client, and reads its response."""

import re

from ..opencode.server import Decision, InputRequest, Question, ServerApi
from .records import TaskError

_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("once", "allow", "approve", "yes"), "once"),
    **dict.fromkeys(("reject", "deny", "no"), "reject"),
    "always": "always",
}


def describe(request: InputRequest) -> str:
    if request.permission:
        return (
            f"opencode asks permission for {request.permission}\n"
            'Put this to the user, then respond "once", "always" or "reject".'
        )
    lines = [
        question.text + (f" ({' | '.join(question.options)})" if question.options else "")
        for question in request.questions
    ]
    return "\n".join(lines + ["Respond with one line for each question."] * (len(lines) > 1))


async def send_response(opencode: ServerApi, request: InputRequest, response: str) -> None:
    if request.permission:
        await opencode.decide(request, *_decision_in(response))
        return
    count = len(request.questions)
    lines = [response] if count == 1 else list(filter(str.strip, response.splitlines()))
    if len(lines) != count:
        raise TaskError(f"There are {count} questions: respond with one line for each.")
    await opencode.answer(request, list(map(_choices_in, lines, request.questions)))


def _decision_in(response: str) -> tuple[Decision, str]:
    """Only a single word approves, because "yes, but not the second one" must not."""
    word, reason, *_ = *re.split(r"\W+", response.strip(" \n\"'.!"), maxsplit=1), ""
    decision = _DECISIONS.get(word.lower())
    if decision == "reject":
        # opencode would end the task on a rejection that has no reason.
        return decision, reason or "The user does not allow this. Go on without it."
    if decision is None or reason:
        raise TaskError('This is a request for permission: respond "once", "always" or "reject".')
    return decision, ""


def _choices_in(line: str, question: Question) -> list[str]:
    values = {label.lower(): value for label, value in question.options.items()}
    is_list = question.takes_several and line.strip().lower() not in values
    choices = map(str.strip, line.split(",") if is_list else [line])
    return [values.get(choice.lower(), choice) for choice in choices]
