"""Flows that are saved, read again, and shown in mitmproxy's other front ends."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from mitmproxy.io import read_flows_from_paths

from tests.support.mitmdump import MITMDUMP, SCRIPT, bare_environment, closed_port, wait_for
from tests.support.provider import ScriptedResponse, error, says
from tests.support.tmux import Tmux
from tests.support.wire import APIS, CHAT, HISTORY_KEYS, session_headers

KEY = "sk-client-secret"


def test_saved_flows_are_whole_marked_and_explained(new_gate, home, confdir, provider):
    gate = new_gate("-w", home / "flows")
    gate.configure(
        {
            "chains": {"c": ["anthropic/b"]},
            "chain_for_model": {"*": "c"},
            "policy": {"cooldown_seconds": 0},
        }
    )
    provider.script("a", error(429, f"Slow down, {KEY}"))
    gate.start()
    sent = []
    for api in APIS:
        provider.script("b", says("From b", [("read", {"path": "x"})]), says("Again"), error(500))
        url, body = "https://api.anthropic.com" + api.path("a"), api.request("a", tools=["read"])
        body[HISTORY_KEYS[api]] += api.tool_use("read", {}, "x" * 9000)
        sent.append((url, body))
        with gate.client(headers={"x-api-key": KEY} | session_headers(f"ses_{api.name}")) as http:
            for _ in range(3):
                http.post(url, json=body)
    wait_for(lambda: gate.output.count("<< 429") == len(APIS), lambda: gate.output)
    gate.stop()
    ledger = gate.ledger.read_bytes()

    firsts = read_flows_from_paths([home / "flows"])[::3]
    read = [
        *MITMDUMP,
        "-nr",
        home / "flows",
        "-s",
        SCRIPT,
        "--set",
        f"confdir={confdir}",
        "--flow-detail",
        "3",
    ]
    shown = subprocess.check_output(
        read, env=bare_environment(home) | {"PYTHONUTF8": "1"}, encoding="utf-8"
    )

    for first, (url, body) in zip(firsts, sent, strict=True):
        assert (first.request.url, first.request.json(), first.marked != "") == (url, body, True)
        assert first.comment.startswith("anthropic/a error rate limit > anthropic/b ok")
    assert KEY.encode() not in (home / "flows").read_bytes()
    assert all(f"Reeve: turn of ses_{api.name}, for a" in shown for api in APIS)
    context = "context, in 1,000 characters: read results 9.0 (99%)"
    assert shown.count(context) == 2 * 3 * len(APIS)  # in the log and in the view, for each flow
    assert len(re.findall(r"── text\s+From b\s+── a call of read", shown)) == len(APIS)
    assert gate.ledger.read_bytes() == ledger


def test_missed_cache_is_traced_to_the_first_difference(new_gate, home, provider):
    gate = new_gate("--flow-detail", "3").start()
    uncached = CHAT.stream("Hi").body.replace(b'"cached_tokens": 60', b'"cached_tokens": 0')
    provider.script(None, ScriptedResponse([uncached]))

    with gate.client(headers={"x-opencode-session-id": "ses_1"}) as http:
        for clock in ("10:00", "10:05"):
            body = CHAT.request("a")
            CHAT.set_system(body, f"The time is {clock}.")
            http.post("https://api.deepseek.com/chat/completions", json=body)

    gate.wait_for_output("first differs in the system prompt, at 16: 'The time is 10:00.' became")


def front_end(name, confdir, port):
    program = Path(sys.executable).with_name(name)
    return [
        str(program),
        "-s",
        str(SCRIPT),
        "-p",
        str(port),
        "--set",
        f"confdir={confdir}",
        "--set",
        "reeve_catalog=",
    ]


def ask_through(home, provider, port):
    wait_for((home / ".reeve" / "address.json").exists, "the gate")
    events = CHAT.stream("The answer is here").events
    provider.script(None, ScriptedResponse(events, headers={"x-new-token": KEY}))
    with httpx.Client(proxy=f"http://127.0.0.1:{port}", trust_env=False) as http:
        response = http.post(
            provider.url + CHAT.config_path, json=CHAT.request("a"), headers={"x-any": KEY}
        )
    assert (response.status_code, response.headers["x-new-token"]) == (200, KEY)


def test_addon_works_in_mitmweb(home, confdir, provider):
    port, web = closed_port(), closed_port()
    options = ["--no-web-open-browser", "--web-port", str(web), "--set", "web_password=word"]
    with subprocess.Popen(
        front_end("mitmweb", confdir, port) + options,
        env=bare_environment(home),
        stdout=subprocess.DEVNULL,
    ) as process:
        try:
            ask_through(home, provider, port)
            with httpx.Client(
                base_url=f"http://127.0.0.1:{web}",
                headers={"authorization": "Bearer word"},
                trust_env=False,
            ) as http:
                (flow,) = wait_for(
                    lambda: [
                        flow
                        for flow in http.get("/flows").json()
                        if flow.get("response", {}).get("contentLength")
                    ],
                    "the flow",
                )
                view = http.get(f"/flows/{flow['id']}/response/content/auto.json").json()
                wait_for(lambda: KEY not in http.get("/flows").text, "the masked headers")
        finally:
            process.terminate()

    assert flow["request"]["port"] == provider.port
    assert (view["view_name"], "The answer is here" in view["text"]) == ("Conversation", True)


def test_addon_works_in_mitmproxys_console(home, confdir, provider):
    if not shutil.which("tmux"):
        (pytest.fail if os.environ.get("REEVE_REQUIRE_TOOLS") else pytest.skip)("needs tmux")
    port, env = closed_port(), bare_environment(home) | {"LANG": "C.UTF-8"}

    tmux = Tmux(home, env)
    tmux(
        "new-session",
        "-d",
        "-x",
        "160",
        "-y",
        "40",
        shlex.join(front_end("mitmproxy", confdir, port)),
    )
    try:
        ask_through(home, provider, port)
        tmux.shows("/v1/chat/completions")
        tmux("send-keys", "Enter")
        tmux.shows("from the user")
        tmux("send-keys", "Tab")
        tmux.shows("The answer is here")
    finally:
        tmux("kill-server")
