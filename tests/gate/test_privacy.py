"""Credentials stay out of other hosts' prompts, and out of what mitmproxy prints and saves."""

import base64
import json
import os
import shutil
import socket

import pytest
from mitmproxy.io import read_flows_from_paths
from opencode_reeve.fallback.masking import MARK

from tests.support.conversing import HISTORY_KEYS
from tests.support.mitmdump import SCRIPT, wait_for
from tests.support.provider import HANG, Reply, error, json_reply, says
from tests.support.wire import CHAT

TOKEN = "t0k3nQ7zXw9Lp4"
ENV = {
    "ANTHROPIC_API_KEY": "sk-ant-api03-Zk2Xw9Lp4Rt8Vb",
    "DEEPSEEK_API_KEY": "sk-5f1e9c2ab7d04e63",
    "AWS_SECRET_ACCESS_KEY": "wJa1rXUtn/K7MDENG+bPxRfiCY",
}
NAMES = ("authorization", "cf-aig-authorization", "x-amz-security-token", "x-made-up", "cookie")
HEADERS = dict.fromkeys(NAMES, TOKEN) | {"referer": f"http://ann:{TOKEN}@h.test/?t={TOKEN}"}
PLUGINS = {"x-reeve-key": TOKEN, "x-reeve-origin": TOKEN}


def test_keys_that_the_agent_printed_do_not_reach_the_fallback(new_gate, provider, api):
    gate = new_gate(env=ENV | {"OLLAMA_API_KEY": "ollama"})
    gate.configure({"chains": {"c": ["deepseek/b"]}, "chain_for_model": {"*": "c"}})
    provider.script("a", error(429))
    provider.script("b", says("Hi"))
    printed = "".join(f"{name}={value}\n" for name, value in ENV.items()) + "OLLAMA_API_KEY=ollama"
    body = api.request("a", tools=["bash"])
    body[HISTORY_KEYS[api]] += api.tool_use("bash", {"command": f"env # {TOKEN}"}, printed)
    content = json.dumps(body, indent=1).encode()

    for _ in range(2):
        with gate.start().client(headers={"x-api-key": TOKEN}) as http:
            http.post("https://api.anthropic.com" + api.path("a"), content=content)
        gate.stop()

    first, after_restart = (seen for seen in provider.seen if seen.model == "b")
    assert provider.seen[0].raw == content
    assert first.history.calls == [("bash", {"command": f"env # {MARK}"})]
    assert first.history.results == [
        "".join(f"{name}={MARK}\n" for name in ENV) + "OLLAMA_API_KEY=ollama"
    ]
    assert after_restart.raw == first.raw


def test_prompt_for_a_tier_is_masked(new_gate, provider):
    gate = new_gate(env=ENV)
    gate.configure({"chains": {"c": ["deepseek/b"]}})
    provider.script("b", says("Hi"))
    body = CHAT.request("c", text=ENV["ANTHROPIC_API_KEY"])

    with gate.start().client(proxy=None) as http:
        http.post(f"{gate.url}/v1/chat/completions", json=body).raise_for_status()

    assert provider.seen[0].body["messages"][-1]["content"] == MARK


def test_saved_and_printed_flows_hold_no_credential(new_gate, home, provider):
    saving = ["-w", home / "flows", "--set", f"hardump={home / 'har'}", "--flow-detail", "2"]
    gate = new_gate(*saving, "--set", f"proxyauth=ann:{TOKEN}", upstream=False).start()
    url, login = f"{provider.url}/page?any={TOKEN}", gate.url.replace("//", f"//ann:{TOKEN}@")
    given = {"set-cookie": TOKEN, "x-new-token": TOKEN, "location": f"/next?code={TOKEN}"}
    empty, endless = (
        Reply([], 302, given | {"content-length": "0"}),
        Reply([b"1", HANG], 200, given),
    )
    provider.script(None, json_reply({}, **given), empty, endless, Reply([HANG]))
    provider.script("a", Reply(CHAT.stream("Hi").events, headers=given))
    printed_before = len(gate.output)  # the banner gives the login

    with gate.client(proxy=login, headers=HEADERS) as http, socket.socket() as waiting:
        to_model = f"{provider.url}{CHAT.config_path}?any={TOKEN}"
        plugins = PLUGINS | {"x-reeve-url": to_model}
        replies = [http.post(url, content=b"x"), http.get(url)]
        replies.append(http.post(to_model, json=CHAT.request("a"), headers=plugins))
        replies.append(http.send(http.build_request("GET", url), stream=True))
        waiting.connect(("127.0.0.1", int(gate.url.rpartition(":")[2])))
        basic = base64.b64encode(f"ann:{TOKEN}".encode()).decode()
        lines = [f"{name}: {value}\r\n" for name, value in HEADERS.items()]
        head = f"GET {url} HTTP/1.1\r\nhost: h\r\nproxy-authorization: Basic {basic}\r\n"
        waiting.sendall(f"{head}{''.join(lines)}\r\n".encode())
        wait_for(lambda: len(provider.seen) == 5, "the request that stays open")
        gate.stop()

    for seen in provider.seen:
        assert HEADERS.items() <= seen.headers.items()
        assert seen.path.endswith(TOKEN)
    assert all(given.items() <= dict(reply.headers).items() for reply in replies)
    assert len(read_flows_from_paths([home / "flows"])) == 5
    assert len(json.loads((home / "har").read_bytes())["log"]["entries"]) == 3
    assert TOKEN.encode() not in (home / "flows").read_bytes() + (home / "har").read_bytes()
    assert "/page?any=REDACTED" in gate.output
    assert TOKEN not in gate.output[printed_before:]
    assert "Traceback" not in gate.output


def test_login_in_a_url_is_not_printed(gate, provider):
    with socket.create_connection(("127.0.0.1", int(gate.url.rpartition(":")[2]))) as raw:
        raw.sendall(f"GET http://ann:{TOKEN}@127.0.0.1:{provider.port}/ HTTP/1.1\r\n\r\n".encode())
        assert raw.recv(100).startswith(b"HTTP/1.1 ")

    assert TOKEN not in gate.settle().output


def test_script_reload_does_not_mask_a_request_that_has_yet_to_leave(new_gate, home, provider):
    script = shutil.copy(SCRIPT, home)
    gate = new_gate("-w", home / "flows", script=script).start()
    provider.script(None, json_reply({}))

    def slowly():
        yield b"first"
        loads = gate.output.count("Loading script")
        os.utime(script)
        wait_for(lambda: gate.output.count("Loading script") > loads, "the reload")
        yield b"last"

    with gate.client(headers=HEADERS) as http:
        http.post(f"{provider.url}/app/messages", content=slowly())

    assert HEADERS.items() <= provider.seen[0].headers.items()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("name", ["new", "old", "+old", "+folder/%f"])
def test_saved_flows_are_for_their_owner_alone(new_gate, home, provider, name):
    folder = home / "saved"
    folder.mkdir()
    for old in ("old", "har") if "old" in name else ():
        (folder / old).touch()
        (folder / old).chmod(0o644)
    path = f"{'+' * name.startswith('+')}{folder / name.removeprefix('+')}"
    gate = new_gate("-w", path, "--set", f"hardump={folder / 'har'}").start()
    provider.script(None, json_reply({}))

    with gate.client() as http:
        http.get(provider.url)
    gate.wait_for_output("<< 200")
    gate.stop()

    written = [it.stat() for it in folder.rglob("*") if it.is_file() and it.stat().st_size]
    assert [it.st_mode & 0o777 for it in written] == [0o600, 0o600]
