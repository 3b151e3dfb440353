"""The HTTP API of `opencode serve`, in v1 and v2."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import httpx

from ..config.model_ref import ModelRef
from ..config.problem import ReeveError
from ..dialects.errors import ApiError
from ..jsonio import Json

type Decision = Literal["once", "always", "reject"]

_WRITING_ACTIONS = ("edit", "bash", "shell", "task", "subagent")


class ServerError(ReeveError):
    """opencode's server, or the gate behind it, failed or cannot be reached."""


@dataclass(frozen=True)
class Question:
    text: str
    options: dict[str, str]  # each label, and the value to send for it
    takes_several: bool
    key: str = ""


@dataclass(frozen=True)
class InputRequest:
    """What a session is waiting for: a permission, or else answers to questions."""

    id: str
    session: str
    permission: str | None = None
    questions: list[Question] = field(default_factory=list)


@dataclass(frozen=True)
class ServerApi(ABC):
    """A client for the sessions of one project directory. Each method may raise ServerError."""

    HEALTH_PATH: ClassVar[str]
    http: httpx.AsyncClient
    directory: str = ""

    async def ping(self) -> None:
        await self._call("GET", self.HEALTH_PATH)

    @abstractmethod
    async def create_session(self, title: str, *, read_only: bool) -> str: ...

    @abstractmethod
    async def prompt(self, session: str, text: str, model: ModelRef, agent: str | None) -> str:
        """Returns the answer once the session is idle again."""

    @abstractmethod
    async def abort(self, session: str) -> None: ...

    @abstractmethod
    async def input_requests(self) -> list[InputRequest]: ...

    @abstractmethod
    async def decide(self, request: InputRequest, decision: Decision, message: str) -> None: ...

    @abstractmethod
    async def answer(self, request: InputRequest, answers: list[list[str]]) -> None: ...

    @abstractmethod
    async def session_info(self, session: str) -> Json: ...

    async def _call(
        self, method: str, path: str, body: Json | None = None, *, waits: bool = False, **query: Any
    ) -> Any:
        body = body and {key: value for key, value in body.items() if value}
        try:
            response = await self.http.request(
                method, path, json=body, params=query, timeout=None if waits else 60
            )
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise ServerError(f"opencode stopped or is not responding ({cause})") from error
        if response.is_error:
            message = ApiError.from_body(response.content).message or response.text[:500]
            raise ServerError(f"opencode returned HTTP {response.status_code}: {message}")
        return response.json() if response.content else None


class V1Api(ServerApi):
    HEALTH_PATH = "/global/health"

    async def create_session(self, title: str, *, read_only: bool) -> str:
        denied = _WRITING_ACTIONS if read_only else ()
        rules = [{"permission": action, "pattern": "*", "action": "deny"} for action in denied]
        return str((await self._post("/session", {"title": title, "permission": rules}))["id"])

    async def prompt(self, session: str, text: str, model: ModelRef, agent: str | None) -> str:
        body = {
            "model": {"providerID": model.provider, "modelID": model.model},
            "agent": agent,
            "parts": [{"type": "text", "text": text}],
        }
        last = await self._post(f"/session/{session}/message", body, waits=True)
        if error := last["info"].get("error"):
            raise ServerError(error["data"].get("message") or error["name"])
        return _text_in(last["parts"])

    async def abort(self, session: str) -> None:
        await self._post(f"/session/{session}/abort")

    async def input_requests(self) -> list[InputRequest]:
        permissions = await self._get("/permission")
        requests = [_permission(item, item["permission"], item["patterns"]) for item in permissions]
        for form in await self._get("/question"):
            questions = [
                Question(item["question"], _options(item), bool(item.get("multiple")))
                for item in form["questions"]
            ]
            requests.append(InputRequest(form["id"], form["sessionID"], questions=questions))
        return requests

    async def decide(self, request: InputRequest, decision: Decision, message: str) -> None:
        await self._post(f"/permission/{request.id}/reply", {"reply": decision, "message": message})

    async def answer(self, request: InputRequest, answers: list[list[str]]) -> None:
        await self._post(f"/question/{request.id}/reply", {"answers": answers})

    async def session_info(self, session: str) -> Json:
        return dict(await self._get(f"/session/{session}"))

    async def _get(self, path: str) -> Any:
        return await self._call("GET", path, directory=self.directory)

    async def _post(self, path: str, body: Json | None = None, *, waits: bool = False) -> Any:
        return await self._call("POST", path, body, waits=waits, directory=self.directory)


class V2Api(ServerApi):
    HEALTH_PATH = "/api/session/active"

    async def create_session(self, title: str, *, read_only: bool) -> str:
        denied = _WRITING_ACTIONS if read_only else ()
        rules = [{"action": action, "resource": "*", "effect": "deny"} for action in denied]
        body = {"title": title, "location": {"directory": self.directory}, "permissions": rules}
        return str((await self._call("POST", "/api/session", body))["data"]["id"])

    async def prompt(self, session: str, text: str, model: ModelRef, agent: str | None) -> str:
        chosen = {"providerID": model.provider, "id": model.model}
        await self._post(session, "model", {"model": chosen})
        if agent:
            await self._post(session, "agent", {"agent": agent})
        sent_at = (await self._post(session, "prompt", {"text": text}))["data"]["time"]["created"]
        await self._call("POST", f"/api/experimental/session/{session}/wait", waits=True)
        newest_first = await self._get(f"session/{session}/message", limit=10)
        since = [message for message in newest_first if message["time"]["created"] >= sent_at]
        last_of_type = {message["type"]: message for message in reversed(since)}
        idle = last_of_type.get("idle", {"outcome": "stopped"})
        if (outcome := idle["outcome"]) != "succeeded":
            raise ServerError(idle.get("error", {}).get("message") or f"the session {outcome}")
        return _text_in(last_of_type.get("assistant", {}).get("content", []))

    async def abort(self, session: str) -> None:
        await self._post(session, "interrupt")

    async def input_requests(self) -> list[InputRequest]:
        location = {"location[directory]": self.directory}
        permissions = await self._get("permission/request", **location)
        requests = [_permission(item, item["action"], item["resources"]) for item in permissions]
        for form in await self._get("form", **location):
            questions = [
                Question(
                    item.get("description") or item.get("title") or form["title"],
                    _options(item),
                    item["type"] == "multiselect",
                    item["key"],
                )
                for item in form["fields"]
                if not item.get("hidden")
            ]
            requests.append(InputRequest(form["id"], form["sessionID"], questions=questions))
        return requests

    async def decide(self, request: InputRequest, decision: Decision, message: str) -> None:
        body = {"decision": decision, "message": message}
        await self._post(request.session, f"permission/{request.id}/reply", body)

    async def answer(self, request: InputRequest, answers: list[list[str]]) -> None:
        by_key = {
            question.key: choices if question.takes_several else choices[0]
            for question, choices in zip(request.questions, answers, strict=True)
        }
        await self._post(request.session, f"form/{request.id}/reply", {"answer": by_key})

    async def session_info(self, session: str) -> Json:
        return dict(await self._get(f"session/{session}"))

    async def _get(self, path: str, **query: Any) -> Any:
        return (await self._call("GET", f"/api/{path}", **query))["data"]

    async def _post(self, session: str, path: str, body: Json | None = None) -> Any:
        return await self._call("POST", f"/api/session/{session}/{path}", body)


def _text_in(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if part["type"] == "text").strip()


def _permission(request: Json, action: str, resources: list[str]) -> InputRequest:
    return InputRequest(request["id"], request["sessionID"], f"{action}: {'; '.join(resources)}")


def _options(question: Json) -> dict[str, str]:
    options = question.get("options") or ()
    return {option["label"]: option.get("value", option["label"]) for option in options}
