"""Plays the plugin's side, for cases that the real opencode cannot be put in."""

import json
import secrets

from .provider import says
from .wire import CHAT

ALLOW_ALL = ("*", "*", "allow")


def as_v1(rules):
    return [dict(zip(("permission", "pattern", "action"), rule, strict=True)) for rule in rules]


def report(directory, agents, **more):
    """`agents` has each one's rules, or its rules and other settings."""
    listed = [
        {"name": name, "mode": "subagent"} | agent | {"permission": as_v1(agent["rules"])}
        for name, given in agents.items()
        for agent in [given if isinstance(given, dict) else {"rules": given}]
    ]
    return {"version": 1, "directory": str(directory), "agents": listed, "providers": []} | more


class Plugin:
    """That of the opencode named `run`, for a session at `depth`: 1 is one that the user began."""

    def __init__(self, gate, directory, depth=1, run="test", **reported):
        self.run = run
        self.gate, self.directory, self.depth, self.reported = gate, directory, depth, reported
        self.agents = {"build": [ALLOW_ALL], "explore": [ALLOW_ALL]}

    def route(self, url):
        routing = {
            "run": self.run,
            "gate": self.gate.url,
            "revision": secrets.token_hex(4),
            "url": url,
            "model": "m",
            "sessions": [{"agent": "build", "provider": "acme"}] * self.depth,
            "report": report(self.directory, self.agents, **self.reported),
        }
        secret = {"authorization": f"Bearer {self.gate.key}"}
        with self.gate.client(proxy=None, headers=secret) as http:
            return http.post(f"{self.gate.url}/reeve/route", json=routing).json()

    def send(self, request):
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        path = self.route(str(request.url))["path"]
        with self.gate.client(proxy=None) as http:
            return http.post(self.gate.url + path, headers=headers, content=request.content)


class ScriptedOpencode:
    """Plays opencode's side of a carried call, for cases that the real one cannot be put in."""

    def __init__(self, client, project, session):
        self.client = client
        self.plugin = Plugin(client.gate, project)
        self.parent = {"x-opencode-session-id": session}
        self.subagent = {
            "x-opencode-session-id": f"{session}-subagent",
            "x-opencode-parent-session-id": session,
        }
        self.system = f"You are opencode.\n<env>\n  Working directory: {project}\n</env>"

    def turn(self, call, tools=("grep", "glob", "webfetch"), headers=None):
        """The call that opencode gets when the model makes `call`."""
        self.client.provider.script("a", says("", [call]))
        offered = [{"type": "function", "function": {"name": name}} for name in ("task", *tools)]
        body = {"messages": [{"role": "system", "content": self.system}], "tools": offered}
        request = self.client.request(
            stream=False, body=body, headers=self.parent | (headers or {})
        )
        response = self.plugin.send(request) if self.plugin else self.client.http.send(request)
        function = response.json()["choices"][0]["message"]["tool_calls"][0]["function"]
        return function["name"], json.loads(function["arguments"])

    def carry(self, call, result, headers=None):
        """What Reeve answers when the subagent has run `call`."""
        prompt = self.turn(call, headers=headers)[1]["prompt"]
        body = {"messages": [{"role": "user", "content": prompt}, *CHAT.tool_use(*call, result)]}
        response = self.client.post(stream=False, tools=["grep"], body=body, headers=self.subagent)
        return (
            response.json()["choices"][0]["message"]["content"]
            .partition("\n")[2]
            .removesuffix("\n</raven>")
        )
