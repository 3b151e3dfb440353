"""The HTTP API of `opencode serve`, in v1 and v2."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import httpx

from ..dialects.errors import ApiError
from ..jsonio import Json

type Decision = Literal["once", "always", "reject"]

_READ_ONLY = ("edit", "bash", "shell", "task", "subagent")


class ServerError(Exception):
    pass


@dataclass(frozen=True)
class Prompt:
    text: str
    model: str
    agent: str | None


@dataclass(frozen=True)
class Question:
    text: str
    options: dict[str, str]  # each label, and the value that stands for it
    takes_several: bool
    key: str = ""


@dataclass(frozen=True)
class Ask:
    """A request for permission, or else questions, that a session waits on."""

    id: str
    session: str
    permission: str | None = None
    questions: list[Question] = field(default_factory=list)


class Server(ABC):
    HEALTH: ClassVar[str]

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http

    async def ping(self) -> None:
        await self._call("GET", self.HEALTH)

    @abstractmethod
    async def create(self, directory: str, title: str, *, read_only: bool) -> str: ...

    @abstractmethod
    async def run(self, directory: str, session: str, prompt: Prompt) -> str:
        """The answer, once the session is idle again. Raises ServerError if it failed."""

    @abstractmethod
    async def abort(self, directory: str, session: str) -> None: ...

    @abstractmethod
    async def asks(self, directory: str) -> list[Ask]: ...

    @abstractmethod
    async def decide(self, directory: str, ask: Ask, decision: Decision, message: str) -> None: ...

    @abstractmethod
    async def answer(self, directory: str, ask: Ask, answers: list[list[str]]) -> None: ...

    @abstractmethod
    async def parent_of(self, directory: str, session: str) -> str | None: ...

    async def _call(
        self, method: str, path: str, body: Json | None = None, *, waits: bool = False, **query: Any
    ) -> Any:
        given = body and {key: value for key, value in body.items() if value}
        try:
            response = await self._http.request(
                method, path, json=given, params=query, timeout=None if waits else 60
            )
        except httpx.HTTPError as error:
            raise ServerError(
                f"opencode stopped, or does not answer ({type(error).__name__})"
            ) from error
        if response.is_error:
            said = ApiError.from_body(response.content).message or response.text[:500]
            raise ServerError(f"opencode answered {response.status_code}: {said}")
        return response.json() if response.content else None


class V1(Server):
    HEALTH = "/global/health"

    async def create(self, directory: str, title: str, *, read_only: bool) -> str:
        rules = [
            {"permission": action, "pattern": "*", "action": "deny"}
            for action in _READ_ONLY
            if read_only
        ]
        made = await self._call(
            "POST", "/session", {"title": title, "permission": rules}, directory=directory
        )
        return str(made["id"])

    async def run(self, directory: str, session: str, prompt: Prompt) -> str:
        provider, _, model = prompt.model.partition("/")
        body = {
            "model": {"providerID": provider, "modelID": model},
            "agent": prompt.agent,
            "parts": [{"type": "text", "text": prompt.text}],
        }
        last = await self._call(
            "POST", f"/session/{session}/message", body, waits=True, directory=directory
        )
        if error := last["info"].get("error"):
            raise ServerError(error["data"].get("message") or error["name"])
        return _text_in(last["parts"])

    async def abort(self, directory: str, session: str) -> None:
        await self._call("POST", f"/session/{session}/abort", directory=directory)

    async def asks(self, directory: str) -> list[Ask]:
        permissions = await self._call("GET", "/permission", directory=directory)
        asks = [
            Ask(
                request["id"],
                request["sessionID"],
                _permission(request["permission"], request["patterns"]),
            )
            for request in permissions
        ]
        for form in await self._call("GET", "/question", directory=directory):
            questions = [
                Question(q["question"], _options(q), bool(q.get("multiple")))
                for q in form["questions"]
            ]
            asks.append(Ask(form["id"], form["sessionID"], questions=questions))
        return asks

    async def decide(self, directory: str, ask: Ask, decision: Decision, message: str) -> None:
        body = {"reply": decision, "message": message}
        await self._call("POST", f"/permission/{ask.id}/reply", body, directory=directory)

    async def answer(self, directory: str, ask: Ask, answers: list[list[str]]) -> None:
        await self._call(
            "POST", f"/question/{ask.id}/reply", {"answers": answers}, directory=directory
        )

    async def parent_of(self, directory: str, session: str) -> str | None:
        parent: str | None = (
            await self._call("GET", f"/session/{session}", directory=directory)
        ).get("parentID")
        return parent


class V2(Server):
    HEALTH = "/api/session/active"

    async def create(self, directory: str, title: str, *, read_only: bool) -> str:
        rules = [
            {"action": action, "resource": "*", "effect": "deny"}
            for action in _READ_ONLY
            if read_only
        ]
        body = {"title": title, "location": {"directory": directory}, "permissions": rules}
        return str((await self._call("POST", "/api/session", body))["data"]["id"])

    async def run(self, directory: str, session: str, prompt: Prompt) -> str:
        provider, _, model = prompt.model.partition("/")
        at = f"/api/session/{session}"
        await self._call("POST", f"{at}/model", {"model": {"providerID": provider, "id": model}})
        if prompt.agent:
            await self._call("POST", f"{at}/agent", {"agent": prompt.agent})
        sent = (await self._call("POST", f"{at}/prompt", {"text": prompt.text}))["data"]
        await self._call("POST", f"/api/experimental/session/{session}/wait", waits=True)
        newest = (await self._call("GET", f"{at}/message", limit=10))["data"]
        since = [
            message for message in newest if message["time"]["created"] >= sent["time"]["created"]
        ]
        idle: Json = next(
            (message for message in since if message["type"] == "idle"), {"outcome": "stopped"}
        )
        if idle["outcome"] != "succeeded":
            raise ServerError(
                idle.get("error", {}).get("message") or f"the session {idle['outcome']}"
            )
        return next(
            (_text_in(message["content"]) for message in since if message["type"] == "assistant"),
            "",
        )

    async def abort(self, directory: str, session: str) -> None:
        await self._call("POST", f"/api/session/{session}/interrupt")

    async def asks(self, directory: str) -> list[Ask]:
        place: dict[str, Any] = {"location[directory]": directory}
        permissions = (await self._call("GET", "/api/permission/request", **place))["data"]
        asks = [
            Ask(
                request["id"],
                request["sessionID"],
                _permission(request["action"], request["resources"]),
            )
            for request in permissions
        ]
        for form in (await self._call("GET", "/api/form", **place))["data"]:
            questions = [
                Question(
                    field.get("description") or field.get("title") or form["title"],
                    _options(field),
                    field["type"] == "multiselect",
                    field["key"],
                )
                for field in form["fields"]
                if not field.get("hidden")
            ]
            asks.append(Ask(form["id"], form["sessionID"], questions=questions))
        return asks

    async def decide(self, directory: str, ask: Ask, decision: Decision, message: str) -> None:
        body = {"decision": decision, "message": message}
        await self._call("POST", f"/api/session/{ask.session}/permission/{ask.id}/reply", body)

    async def answer(self, directory: str, ask: Ask, answers: list[list[str]]) -> None:
        pairs = zip(ask.questions, answers, strict=True)
        answer = {
            question.key: answer if question.takes_several else answer[0]
            for question, answer in pairs
        }
        await self._call(
            "POST", f"/api/session/{ask.session}/form/{ask.id}/reply", {"answer": answer}
        )

    async def parent_of(self, directory: str, session: str) -> str | None:
        parent: str | None = (await self._call("GET", f"/api/session/{session}"))["data"].get(
            "parentID"
        )
        return parent


def _text_in(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if part["type"] == "text").strip()


def _permission(action: str, subjects: list[str]) -> str:
    return f"{action}: {'; '.join(subjects)}"


def _options(question: Json) -> dict[str, str]:
    return {
        option["label"]: option.get("value", option["label"])
        for option in question.get("options") or ()
    }
