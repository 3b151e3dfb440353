"""Chooses a model other than the one that wrote the change, and calls it through the gate."""

from pathlib import Path

import httpx
from msgspec import Struct

from ..dialects import CHAT, ApiError
from ..ledger.reading import Reader
from ..ledger.summary import days_ago
from ..opencode.work_tools import EDIT_TOOLS
from .diff import ReviewError

_TIERS = ("reeve/pro", "reeve/standard", "reeve/flash")
_AUTHOR_DAYS = 2
_SILENCE_SECONDS = 600


class _Row(Struct, gc=False):
    """The fields of a ledger row that show who edited."""

    session: str | None = None
    model: str | None = None
    tools: list[str] = []


def authors(ledger: Path) -> set[str]:
    """The models that edited files in the latest session to have done so."""
    recent = Reader(ledger, _Row, days_ago(_AUTHOR_DAYS)).rows()
    rows = [row for row in recent if set(row.tools) & set(EDIT_TOOLS)]
    return {_model_name(row.model or "") for row in rows if row.session == rows[-1].session}


def _model_name(ref: str) -> str:
    """Without the prefixes and punctuation in which providers of the same model differ."""
    return ref.rpartition("/")[2].lower().replace(".", "-")


class Reviewer:
    """Sends each question to the first of the candidate models that answers."""

    def __init__(self, http: httpx.Client, chosen: str | None, written_by: set[str]) -> None:
        self.served: set[str] = set()
        self._http = http
        self._authors = written_by
        self._models = [chosen] if chosen else self._candidates()

    @property
    def is_the_author(self) -> bool:
        return not self._authors.isdisjoint(map(_model_name, self.served))

    def ask(self, instructions: str, question: str) -> str:
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": question},
        ]
        errors = []
        for model in self._models:
            try:
                return self._request(model, messages)
            except ReviewError as error:
                errors.append(error)
        raise errors[0]

    def _candidates(self) -> list[str]:
        listed = self._http.get("/v1/models").json()["data"]
        tiers = {tier["id"]: tier["targets"] for tier in listed}
        refs = dict.fromkeys(ref for tier in _TIERS for ref in tiers[tier] if "/" in ref)
        # With none, the tier's own error says how to set one up.
        return sorted(refs, key=lambda ref: _model_name(ref) in self._authors) or [_TIERS[0]]

    def _request(self, model: str, messages: list[dict[str, str]]) -> str:
        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        body = {"model": model, "messages": messages, **streaming}
        try:
            response = self._http.post("/v1/chat/completions", json=body, timeout=_SILENCE_SECONDS)
        except httpx.HTTPError as error:
            raise ReviewError(f"the request to {model} failed ({type(error).__name__})") from error
        if response.is_error:
            raise ReviewError(ApiError.from_body(response.content).message)
        reader = CHAT.read_response(response.content)
        if reader.error or reader.stop == "length":
            raise ReviewError(f"the response of {model} was cut off. Try another with --model")
        self.served.add(response.headers.get("x-reeve-fallback", f"1/{model}").partition("/")[2])
        return reader.text
