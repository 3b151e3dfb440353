"""A client of `opencode serve`, of either version."""

import json
import subprocess
import time
from contextlib import contextmanager

PASSWORD = "pw"


class Server:
    def __init__(self, opencode, http, env):
        self._opencode, self._http, self._env = opencode, http, env
        self._is_v1 = opencode.version == "v1"

    def run(self, directory, prompt, model=None, agent=None, title="t"):
        """As `opencode run` does, it refuses each permission. Returns what the session shows."""
        if self._is_v1:  # its client costs half a start, so this one speaks HTTP
            return self._run_v1(str(directory), prompt, model, agent, title)
        command = [self._opencode.binary, "run", "--thinking", "--server", str(self._http.base_url)]
        for option, value in (("--model", model), ("--agent", agent), ("--title", title)):
            command += [option, value] if value else []
        return subprocess.run(
            command,
            input=prompt,
            env=self._env | {"OPENCODE_PASSWORD": PASSWORD, "PWD": str(directory)},
            cwd=directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        ).stdout

    def permission_asked(self, directory, model, tool):
        """In a session whose own rule is to ask about `tool`: the first permission asked for."""
        directory = str(directory)
        with self._events(directory) as events:
            if self._is_v1:
                rules = [{"permission": tool, "pattern": "*", "action": "ask"}]
                body = {"title": "t", "permission": rules}
                session = self._post("/session", body, directory)["id"]
                self._prompt_v1(directory, session, "Go.", model)
            else:
                rules = [{"action": tool, "resource": "*", "effect": "ask"}]
                body = {"title": "t", "location": {"directory": directory}, "permissions": rules}
                session = self._post("/api/session", body)["data"]["id"]
                provider, name = model.split("/", 1)
                body = {"model": {"providerID": provider, "id": name}}
                self._post(f"/api/session/{session}/model", body)
                self._post(f"/api/session/{session}/prompt", {"text": "Go."})
            asked = next(details for kind, details in events if kind == "permission.asked")
        if self._is_v1:
            self._post(f"/session/{session}/abort", None, directory)
            return asked["permission"], asked["patterns"]
        self._post(f"/api/session/{session}/interrupt", {})
        return asked["action"], asked["resources"]

    def unload(self, directory):
        """Ends whatever still runs in that directory, and frees its memory."""
        if self._is_v1:
            self._post("/instance/dispose", None, str(directory))
        else:
            place = {"location[directory]": str(directory)}
            self._http.delete("/api/debug/location", params=place).raise_for_status()

    def _run_v1(self, directory, prompt, model, agent, title):
        with self._events(directory) as events:
            session = self._post("/session", {"title": title} if title else {}, directory)["id"]
            self._prompt_v1(directory, session, prompt, model, agent)
            for kind, details in events:
                if kind == "permission.asked":
                    self._post(f"/permission/{details['id']}/reply", {"reply": "reject"}, directory)
                elif kind == "session.idle" and details["sessionID"] == session:
                    break
        return self._http.get(f"/session/{session}/message", params={"directory": directory}).text

    def _prompt_v1(self, directory, session, prompt, model, agent=None):
        body = {"parts": [{"type": "text", "text": prompt}]} | ({"agent": agent} if agent else {})
        if model:
            body["model"] = dict(zip(("providerID", "modelID"), model.split("/", 1), strict=True))
        self._post(f"/session/{session}/prompt_async", body, directory)

    @contextmanager
    def _events(self, directory):
        """Each event's type and details, from now on."""
        path, place = ("/event", {"directory": directory}) if self._is_v1 else ("/api/event", {})
        details = "properties" if self._is_v1 else "data"
        # Heartbeats keep the stream open, so a session that hangs needs a limit of its own.
        deadline = time.monotonic() + 120

        def events(lines):
            for line in lines:
                assert time.monotonic() < deadline, "gave up waiting for opencode"
                if line.startswith("data:"):
                    event = json.loads(line.removeprefix("data:"))
                    yield event["type"], event.get(details)

        with self._http.stream("GET", path, params=place) as response:
            stream = events(response.iter_lines())
            next(stream)  # the server's greeting: it now sends all that happens
            yield stream

    def _post(self, path, body, directory=None):
        response = self._http.post(
            path, json=body, params={"directory": directory} if directory else {}
        )
        return response.raise_for_status().json() if response.content else None
