"""Credentials stay out of what mitmproxy prints and saves."""

import base64
import json
import os
import shutil
import socket

import pytest
from mitmproxy.io import read_flows_from_paths

from tests.support.mitmdump import SCRIPT, wait_for
from tests.support.provider import HANG, ScriptedResponse, error, json_response
from tests.support.wire import (
    CHAT,
    GEMINI,
)

TOKEN = "t0k3nQ7zXw9Lp4"
NAMES = ("authorization", "cf-aig-authorization", "x-amz-security-token", "x-made-up", "cookie")
HEADERS = dict.fromkeys(NAMES, TOKEN) | {"referer": f"http://ann:{TOKEN}@h.test/?t={TOKEN}"}
PLUGINS = {"x-reeve-key": TOKEN, "x-reeve-origin": TOKEN}


def test_saved_and_printed_flows_hold_no_credential(new_gate, home, provider):
    saving = ["-w", home / "flows", "--set", f"hardump={home / 'har'}", "--flow-detail", "2"]
    gate = new_gate(*saving, "--set", f"proxyauth=ann:{TOKEN}", upstream=False).start()
    url, login = f"{provider.url}/page?any={TOKEN}", gate.url.replace("//", f"//ann:{TOKEN}@")
    given = {"set-cookie": TOKEN, "x-new-token": TOKEN, "location": f"/next?code={TOKEN}"}
    empty, endless = (
        ScriptedResponse([], 302, given | {"content-length": "0"}),
        ScriptedResponse([b"1", HANG], 200, given),
    )
    provider.script(None, json_response({}, **given), empty, endless, ScriptedResponse([HANG]))
    provider.script("a", ScriptedResponse(CHAT.stream("Hi").events, headers=given))
    printed_before = len(gate.output)  # the banner gives the login

    with gate.client(proxy=login, headers=HEADERS) as http, socket.socket() as waiting:
        to_model = f"{provider.url}{CHAT.config_path}?any={TOKEN}"
        plugins = PLUGINS | {"x-reeve-url": to_model}
        responses = [http.post(url, content=b"x"), http.get(url)]
        responses.append(http.post(to_model, json=CHAT.request("a"), headers=plugins))
        responses.append(http.send(http.build_request("GET", url), stream=True))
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
    assert all(given.items() <= dict(response.headers).items() for response in responses)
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
    provider.script(None, json_response({}))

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
    provider.script(None, json_response({}))

    with gate.client() as http:
        http.get(provider.url)
    gate.wait_for_output("<< 200")
    gate.stop()

    written = [file.stat() for file in folder.rglob("*") if file.is_file() and file.stat().st_size]
    assert [status.st_mode & 0o777 for status in written] == [0o600, 0o600]


def test_key_in_the_url_stays_with_its_host_and_out_of_sight(new_client, provider):
    client = new_client(GEMINI)
    client.chain(f"{client.main}/same", "b")
    provider.script(None, error(503, "url-secret is busy", "url-secret"))
    provider.script("b", error(503))
    url = f"{client.base_url}{GEMINI.path('a')}&key=url-secret"

    client.http.post(url, json=GEMINI.request("a"))

    assert ["key=url-secret" in seen.path for seen in provider.seen] == [True, True, False]
    client.gate.wait_for_output("<< 503")
    assert "url-secret" not in json.dumps(client.gate.rows(3)) + client.gate.output
