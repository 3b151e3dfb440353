"""What opencode asks, put into words, and a response put back into its terms."""

import re

from ..opencode.server import Ask, Decision, Question

_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("once", "allow", "approve", "yes"), "once"),
    **dict.fromkeys(("reject", "deny", "no"), "reject"),
    "always": "always",
}


class ResponseError(Exception):
    pass


def in_words(ask: Ask) -> str:
    if ask.permission:
        return (
            f"opencode asks permission for {ask.permission}\n"
            'Put this to the user, then respond "once", "always" or "reject".'
        )
    lines = [
        question.text + (f" ({' | '.join(question.options)})" if question.options else "")
        for question in ask.questions
    ]
    return "\n".join(lines + ["Respond with one line for each question."] * (len(lines) > 1))


def decision_in(response: str) -> tuple[Decision, str]:
    """Only a bare word approves: "yes, but not the second one" must not."""
    word, reason, *_ = *re.split(r"\W+", response.strip(" \n\"'.!"), maxsplit=1), ""
    decision = _DECISIONS.get(word.lower())
    if decision == "reject":
        # With no reason, opencode ends the task there.
        return decision, reason or "The user does not allow this. Go on without it."
    if decision is None or reason:
        raise ResponseError(
            'This is a request for permission: respond "once", "always" or "reject".'
        )
    return decision, ""


def answers_in(response: str, questions: list[Question]) -> list[list[str]]:
    lines = (
        [response]
        if len(questions) == 1
        else [line for line in response.splitlines() if line.strip()]
    )
    if len(lines) != len(questions):
        raise ResponseError(
            f"There are {len(questions)} questions: respond with one line for each."
        )
    return [
        _answer(line.strip(), question) for line, question in zip(lines, questions, strict=True)
    ]


def _answer(text: str, question: Question) -> list[str]:
    values = {label.lower(): value for label, value in question.options.items()}
    is_list = question.takes_several and text.lower() not in values
    return [
        values.get(choice.strip().lower(), choice.strip())
        for choice in (text.split(",") if is_list else [text])
    ]
