"""Plays the plugin's side, for cases that the real opencode cannot be put in."""

import secrets

from opencode_reeve.config.address import token_of

ALLOW_ALL = ("*", "*", "allow")


def as_v1(rules):
    return [dict(zip(("permission", "pattern", "action"), it, strict=True)) for it in rules]


def report(directory, agents, **more):
    """`agents` has each one's rules, or its rules and other settings."""
    listed = [
        {"name": name, "mode": "subagent"} | it | {"permission": as_v1(it["rules"])}
        for name, given in agents.items()
        for it in [given if isinstance(given, dict) else {"rules": given}]
    ]
    return {"version": 1, "directory": str(directory), "agents": listed, "providers": []} | more


class Plugin:
    def __init__(self, gate, directory, depth=1, **reported):
        self.gate, self.directory, self.depth, self.reported = gate, directory, depth, reported
        self.agents = {"build": [ALLOW_ALL], "explore": [ALLOW_ALL]}

    def route(self, url):
        asked = {
            "run": "test",
            "gate": self.gate.url,
            "revision": secrets.token_hex(4),
            "url": url,
            "model": "m",
            "sessions": [{"agent": "build", "provider": "acme"}] * self.depth,
            "report": report(self.directory, self.agents, **self.reported),
        }
        secret = {"authorization": f"Bearer {token_of(self.gate.ledger.parent)}"}
        with self.gate.client(proxy=None, headers=secret) as http:
            return http.post(f"{self.gate.url}/reeve/route", json=asked).json()

    def send(self, request):
        headers = {name: it for name, it in request.headers.items() if name != "host"}
        path = self.route(str(request.url))["path"]
        with self.gate.client(proxy=None) as http:
            return http.post(self.gate.url + path, headers=headers, content=request.content)
