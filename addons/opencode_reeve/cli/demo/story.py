"""The demo's scenes. It plays opencode's part; all that it shows of Reeve it has just received."""

import signal
import time
from contextlib import suppress
from textwrap import indent

import httpx
from rich.console import Console
from rich.table import Table

from ...jsonio import Json, loads
from .provider import SEARCH
from .stage import CONFIG, Stage, staged

_SERVED_PORTS = (8090, 8091)  # the README's curl example names them
_ALLOW_ALL = [{"permission": "*", "pattern": "*", "action": "allow"}]


class Story:
    def __init__(self, stage: Stage, http: httpx.Client, console: Console) -> None:
        self._stage = stage
        self._http = http
        self._console = console
        self._rows_expected = 0

    def fallback(self) -> None:
        self._heading("1. A model fails, and the request moves on")
        self._say(f"fallback.jsonc:\n{indent(CONFIG, '  ')}\n")
        self._say("The client asks acme/large, which answers 429.")
        response = self._post("large", [_user("Hello?")], rows=2)
        self._say(f"The client gets {response.status_code}: {_message(response)['content']}")
        self._say(f"x-reeve-fallback: {response.headers['x-reeve-fallback']}")

    def direct_redirect(self) -> None:
        self._heading("2. A search goes to raven_seek, where the client offers that tool")
        tools = {SEARCH.name: "", "raven_seek": ""}
        response = self._post("large", [_user("Who reads retry_limit?")], tools)
        self._say(f"The model calls:  {SEARCH.name} {SEARCH.arguments}")
        self._say(f"The client gets:  {_shown(_message(response))}")

    def carried_search(self) -> None:
        self._heading("3. In opencode a subagent carries the search, and a cheap model reads it")
        parent: list[Json] = [_user("Who reads retry_limit?")]
        tools = {SEARCH.name: "", "task": ""}
        parent.append(_message(self._post("large", parent, tools, session="main")))
        order = loads(parent[-1]["tool_calls"][0]["function"]["arguments"])
        self._say(f"opencode gets:    task {order['description']!r} for {order['subagent_type']}")

        child: list[Json] = [_user(order["prompt"])]
        child.append(_message(self._post("large", child, {SEARCH.name: ""}, session="child")))
        raw = _search_result()
        self._say(f"The child runs:   {_shown(child[-1])}, and finds {len(raw)} bytes")
        child.append(_result(child[-1], raw))
        digest = _message(self._post("large", child, {SEARCH.name: ""}, session="child", rows=2))

        lines = digest["content"].splitlines()[1:-1]
        self._say("The digest:\n" + indent("\n".join([*lines[:7], "...", lines[-1]]), "  "))
        parent.append(_result(parent[-1], digest["content"]))
        answer = _message(self._post("large", parent, tools, session="main"))
        self._say(f"The model says:   {answer['content']}")

    def ledger(self) -> None:
        self._heading("4. gate.jsonl has a row for each attempt")
        table = Table(box=None, pad_edge=False, header_style="bold")
        for title in ("served by", "status", "in/out", "cost $", "what"):
            table.add_column(title, no_wrap=title != "what")
        for row in self._stage.rows(self._rows_expected):
            tokens, cost = row["tokens"], row["cost_usd"]
            redirects = [
                f"{redirect['tool']} redirected: {redirect['route']}"
                for redirect in row["redirects"]
            ]
            table.add_row(
                f"{row['provider']}/{row['model']}",
                f"{row['status']} {row['code']}",
                f"{tokens['input']}/{tokens['output']}" if tokens else "-",
                "-" if cost is None else f"{cost:.5f}",
                row["detail"] or ", ".join(redirects) or row["kind"],
            )
        self._console.print(table)

    def _post(
        self,
        model: str,
        messages: list[Json],
        tools: dict[str, str] | None = None,
        *,
        session: str | None = None,
        rows: int = 1,
    ) -> httpx.Response:
        self._rows_expected += rows
        headers = {"x-opencode-session-id": session} if session else {}
        if session == "child":
            headers["x-opencode-parent-session-id"] = "main"
        offered = [
            {"type": "function", "function": {"name": name, "description": description}}
            for name, description in (tools or {}).items()
        ]
        url = f"{self._stage.provider_url}/chat/completions"
        return self._http.post(
            self._routed(url, model) if session == "main" else url,
            headers=headers,
            json={"model": model, "messages": messages, "tools": offered},
        ).raise_for_status()

    def _routed(self, url: str, model: str) -> str:
        """As the plugin does, tell the gate of the agents and their rules."""
        link, agents = self._stage.link, ("build", "raven")
        report = {
            "version": 1,
            "directory": str(self._stage.folder),
            "agents": [{"name": name, "permission": _ALLOW_ALL} for name in agents],
            "providers": [],
        }
        asked = {"run": "demo", "gate": link.url, "revision": "1", "url": url, "model": model}
        session = {"agent": "build", "provider": "acme"}
        way = link.ask("route", asked | {"report": report, "sessions": [session]})
        return f"{link.url}{way['path']}"

    def _heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def _say(self, text: str) -> None:
        self._console.print(indent(text, "   "), soft_wrap=True)


def play(*, serve: bool) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print("Starting mitmdump with Reeve, and a scripted provider, in a temporary folder.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that mitmdump is stopped too
    with suppress(KeyboardInterrupt), staged(*(_SERVED_PORTS if serve else (0, 0))) as stage:
        with httpx.Client(proxy=stage.link.url, trust_env=False, timeout=30) as http:
            story = Story(stage, http, console)
            story.fallback()
            story.direct_redirect()
            story.carried_search()
            story.ledger()
        if serve:
            console.print(f"\nProxy {stage.link.url}, provider {stage.provider_url}. Ctrl-C ends.")
            while True:
                time.sleep(3600)


def _user(text: str) -> Json:
    return {"role": "user", "content": text}


def _message(response: httpx.Response) -> Json:
    message: Json = response.json()["choices"][0]["message"]
    return message


def _result(message: Json, text: str) -> Json:
    return {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": text}


def _shown(message: Json) -> str:
    function = message["tool_calls"][0]["function"]
    return f"{function['name']} {loads(function['arguments'])}"


def _search_result() -> str:
    """100 matches in 20 files, in the form of opencode's grep."""
    line = "scheduler.submit(job, attempts=settings.retry_limit, backoff=settings.backoff_seconds)"
    files = [
        "\n".join(
            [f"/app/jobs/job_{n:02}.py:", *(f"  Line {12 + 9 * k}: {line}" for k in range(5))]
        )
        for n in range(20)
    ]
    return "Found 100 matches\n" + "\n\n".join(files)
