"""The demo's steps. It sends what opencode would send, and prints what Reeve really answers."""

import signal
import time
from contextlib import suppress
from textwrap import indent

import click
import httpx

from ...jsonio import Json, loads
from ..reports import attempt_line
from .gate import CONFIG, DemoGate, started
from .provider import SEARCH

_SERVED_PORTS = (8090, 8091)  # the README's curl example names them
_ALLOW_ALL = [{"permission": "*", "pattern": "*", "action": "allow"}]
_QUESTION = {"role": "user", "content": "Who reads retry_limit?"}
_MAIN = {"x-opencode-session-id": "main"}
_SUBAGENT = {"x-opencode-session-id": "subagent", "x-opencode-parent-session-id": "main"}
_ROWS = 8  # one for each request below, the failed attempt and the digest


class _Walkthrough:
    def __init__(self, gate: DemoGate, http: httpx.Client) -> None:
        self._gate = gate
        self._http = http
        self._url = f"{gate.provider_url}/chat/completions"

    def fallback(self) -> None:
        _heading("1. When a model fails, the request falls back to the next one")
        _say(f"fallback.jsonc:\n{indent(CONFIG, '  ')}\n")
        _say("The client requests acme/large, which answers 429.")
        response = self._post([{"role": "user", "content": "Hello?"}], [])
        _say(f"The client gets {response.status_code}: {_message(response)['content']}")
        _say(f"x-reeve-fallback: {response.headers['x-reeve-fallback']}")

    def direct_redirect(self) -> None:
        _heading("2. If the client offers a raven_seek tool, searches are redirected to it")
        response = self._post([_QUESTION], [SEARCH.name, "raven_seek"])
        _say(f"The model calls:    {SEARCH.name} {SEARCH.arguments}")
        _say(f"The client gets:    {_shown_call(_message(response))}")

    def search_through_subagent(self) -> None:
        _heading("3. In opencode, a subagent runs the search and a cheap model summarizes it")
        main: list[Json] = [_QUESTION]
        main.append(_message(self._post(main, [SEARCH.name, "task"], _MAIN)))
        task = loads(main[-1]["tool_calls"][0]["function"]["arguments"])
        _say(f"opencode gets:      task {task['description']!r} for {task['subagent_type']}")

        subagent: list[Json] = [{"role": "user", "content": task["prompt"]}]
        subagent.append(_message(self._post(subagent, [SEARCH.name], _SUBAGENT)))
        raw = _search_result()
        _say(f"The subagent runs:  {_shown_call(subagent[-1])}, and gets {len(raw)} bytes")
        subagent.append(_result(subagent[-1], raw))
        digest = _message(self._post(subagent, [SEARCH.name], _SUBAGENT))["content"]

        lines = digest.splitlines()[1:-1]
        _say("The model gets this digest:")
        _say(indent("\n".join([*lines[:7], "...", lines[-1]]), "  "))
        main.append(_result(main[-1], digest))
        answer = _message(self._post(main, [SEARCH.name, "task"], _MAIN))
        _say(f"The model says:     {answer['content']}")

    def ledger(self) -> None:
        _heading("4. The ledger, gate.jsonl, has a row for each attempt")
        _say("\n".join(map(attempt_line, self._gate.rows(_ROWS))))

    def _post(
        self, messages: list[Json], tools: list[str], session: dict[str, str] | None = None
    ) -> httpx.Response:
        offered = [{"type": "function", "function": {"name": name}} for name in tools]
        body = {"model": "large", "messages": messages, "tools": offered}
        url = self._url_for_plugin() if session == _MAIN else self._url
        return self._http.post(url, headers=session, json=body).raise_for_status()

    def _url_for_plugin(self) -> str:
        """Reports the agents and their permissions to the gate, as Reeve's plugin does."""
        client, folder = self._gate.client, str(self._gate.folder)
        agents = [{"name": name, "permission": _ALLOW_ALL} for name in ("build", "raven")]
        report = {"version": 1, "directory": folder, "agents": agents, "providers": []}
        run = {"run": "demo", "gate": client.url, "revision": "1", "report": report}
        sessions = [{"agent": "build", "provider": "acme"}]
        request = {"url": self._url, "model": "large", "sessions": sessions}
        return f"{client.url}{client.call('route', run | request)['path']}"


def run(*, serve: bool) -> None:
    click.echo("Starting Reeve and a scripted provider, acme, in a temporary folder.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that mitmdump is stopped too
    with suppress(KeyboardInterrupt), started(*(_SERVED_PORTS if serve else (0, 0))) as gate:
        with httpx.Client(proxy=gate.client.url, trust_env=False, timeout=30) as http:
            steps = _Walkthrough(gate, http)
            steps.fallback()
            steps.direct_redirect()
            steps.search_through_subagent()
            steps.ledger()
        if serve:
            click.echo(f"\nProxy {gate.client.url}, provider {gate.provider_url}. Ctrl-C stops.")
            while True:
                time.sleep(3600)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _say(text: str) -> None:
    click.echo(indent(text, "   "))


def _message(response: httpx.Response) -> Json:
    message: Json = response.json()["choices"][0]["message"]
    return message


def _result(message: Json, text: str) -> Json:
    return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": text}


def _shown_call(message: Json) -> str:
    function = message["tool_calls"][0]["function"]
    return f"{function['name']} {loads(function['arguments'])}"


def _search_result() -> str:
    """100 matches in 20 files, in the form of opencode's grep."""
    line = "scheduler.submit(job, attempts=settings.retry_limit, backoff=settings.backoff_seconds)"
    matches = "".join(f"\n  Line {number}: {line}" for number in range(12, 50, 9))
    files = (f"/app/jobs/job_{n:02}.py:{matches}" for n in range(20))
    return "Found 100 matches\n" + "\n\n".join(files)
