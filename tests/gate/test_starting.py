"""Starting, listening, intercepting and stopping, mostly with a mitmdump for each test."""

import gzip
import json
import os
import shutil
import ssl
import subprocess
import sys
import threading

import httpx
import psutil
import pytest

from tests.support import catalog
from tests.support.client import read_exactly
from tests.support.mitmdump import ROOT, SCRIPT, bare_environment, wait_for
from tests.support.provider import HANG, ScriptedResponse, error, json_response, says
from tests.support.wire import ANTHROPIC, CHAT

DEEPSEEK = "https://api.deepseek.com/chat/completions"
CATALOG = {
    "acme": {"api": "https://acme.example.test/v1", "env": ["ACME_API_KEY"], "models": {}},
    "other": {"api": "https://other.example.test/v1", "env": ["OTHER_API_KEY"], "models": {}},
}


def fails_to_start(gate):
    assert gate.launch().process.wait(30) == 1
    assert "Traceback" not in gate.output
    return gate.output


def is_decrypted(provider_certificates, gate, host):
    """A client that trusts the provider's CA alone gets through only where Reeve tunnels."""
    with gate.client(verify=ssl.create_default_context(cafile=provider_certificates[0])) as http:
        try:
            http.get(f"https://{host}/")
        except httpx.ConnectError:
            return True
    return False


def test_starts_with_no_file_on_loopback_and_says_what_to_do_next(new_gate):
    gate = new_gate(env={"NO_PROXY": "intranet.example"}).start()
    gate.wait_for_output('"chain_for_model"')

    listening = [
        connection.laddr.ip
        for connection in psutil.Process(gate.process.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    assert set(listening) == {"127.0.0.1"}
    assert {gate.variables[name] for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY")} == {
        gate.url
    }
    assert gate.variables["NO_PROXY"] == "intranet.example,localhost,127.0.0.1,::1"
    for text in ("opencode --standalone", str(gate.ledger), str(gate.config_file)):
        assert text in gate.output


def test_example_in_the_banner_works_as_printed(new_gate, provider):
    gate = new_gate().start()
    gate.wait_for_output("\n  }")
    gate.config_file.write_text(gate.output.partition("fallback.jsonc\n")[2])
    gate.wait_for_output("the new settings are in effect")
    provider.script(None, error(529), says("Hi"))

    with gate.client() as http:
        response = http.post("https://api.anthropic.com/v1/messages", json=ANTHROPIC.request("big"))

    assert response.headers["x-reeve-fallback"] == "2/anthropic/claude-haiku-4-5"


def test_banner_names_providers_that_bypass_the_proxy_and_each_tiers_models(new_gate, home):
    keys = {"ANTHROPIC_API_KEY": "sk-a", "DEEPSEEK_API_KEY": "sk-d"}
    gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}", env=keys)
    local = {"provider": {"ollama": {"options": {"baseURL": "http://localhost:11434/v1"}}}}
    gate.configure(local, gate.raven_file.with_name("opencode.json"))

    assert "without its plugin: ollama" in gate.start().banner
    assert "reeve/pro: anthropic/claude-opus-5-5, deepseek/deepseek-v4-pro" in gate.banner


@pytest.mark.parametrize("how", [["--listen-host", "0.0.0.0"], ["--mode", "regular@0.0.0.0:0"]])
def test_refuses_another_address_without_a_password(new_gate, how):
    output = fails_to_start(new_gate(*how, upstream=False))

    assert "proxyauth" in output
    assert "listening at" not in output


def test_password_guards_the_gate(new_gate, provider):
    gate = new_gate("--set", "proxyauth=me:pw").start()
    provider.script(None, says("Hi"))
    url = f"{provider.url}/v1/chat/completions"

    with gate.client() as stranger, gate.client(proxy=gate.url.replace("//", "//me:pw@")) as user:
        assert stranger.post(url, json=CHAT.request("a")).status_code == 407
        assert stranger.put(url, content=b"x").status_code == 407
        assert user.post(url, json=CHAT.request("a")).status_code == 200
    assert len(provider.seen) == 1


def test_mitmdump_without_our_packages_says_what_to_do(new_gate, tmp_path):
    (tmp_path / "msgspec.py").write_text("raise ModuleNotFoundError(\"No module named 'msgspec'\")")

    output = fails_to_start(new_gate(env={"PYTHONPATH": tmp_path}))

    assert "No module named 'msgspec'" in output
    command = output.partition("in its folder:\n")[2].splitlines()[0].strip()
    assert command in (ROOT / "README.md").read_text(encoding="utf-8")


def test_broken_config_stops_a_start(new_gate):
    gate = new_gate()
    gate.config_file.write_text('{\n  "policy": {\n    "cooldown_seconds": "soon"\n  }\n}')

    assert (
        f"{gate.config_file}:3: policy.cooldown_seconds: must be a valid number"
        in fails_to_start(gate)
    )


def test_only_model_hosts_are_decrypted(new_gate, provider, provider_certificates, tmp_path):
    (tmp_path / "catalog.json").write_text(json.dumps(CATALOG))
    options = [
        "--set",
        f"reeve_catalog={tmp_path / 'catalog.json'}",
        "--set",
        "reeve_hosts=llm*.example.test",
    ]
    gate = new_gate(*options, env={"ACME_API_KEY": "k"})
    gate.configure({"providers": {"box": {"base_url": "https://box.example.test"}}})
    gate.start()

    for name in ("api.openai.com", "acme.example.test", "box.example.test", "llm1.example.test"):
        assert is_decrypted(provider_certificates, gate, name), name
    for name in ("other.example.test", "git.example.test", "git.example.test"):
        assert not is_decrypted(provider_certificates, gate, name), name

    assert gate.output.count("--set reeve_hosts=git.example.test") == 1
    assert "does not trust Reeve's CA" in gate.output


def test_websocket_to_responses_is_steered_to_http(upstream_gate, provider):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}

    with upstream_gate.client() as http:
        assert http.get("https://api.openai.com/v1/responses", headers=upgrade).status_code == 426
        assert (
            http.get("https://chatgpt.com/backend-api/codex/responses", headers=upgrade).status_code
            == 426
        )
    assert provider.seen == []


@pytest.mark.parametrize("insecure", [False, True])
def test_providers_certificate_is_checked_unless_the_user_says_not_to(new_gate, provider, insecure):
    options = ["--set", "reeve_hosts=localhost", "--set", f"ssl_insecure={str(insecure).lower()}"]
    gate = new_gate(*options, env={"SSL_CERT_FILE": ""}, upstream=False).start()
    provider.script(None, says("Hi"))

    with gate.client() as http:
        response = http.post(
            f"https://localhost:{provider.tls_port}/v1/chat/completions", json=CHAT.request("a")
        )

    assert response.status_code == (200 if insecure else 502)
    assert insecure or "certificate not trusted" in response.text


def test_upstream_proxy_gets_its_password_and_an_inherited_proxy_is_ignored(new_gate, provider):
    gate = new_gate(
        "--set", "upstream_auth=me:p@ss", env={"HTTPS_PROXY": "http://127.0.0.1:1"}
    ).start()
    provider.script(None, says("Hi"))

    with gate.client() as http:
        assert http.post(DEEPSEEK, json=CHAT.request("a")).status_code == 200

    assert "Basic bWU6cEBzcw==" in provider.tunnels[0]
    assert "proxy-authorization" not in provider.seen[0].headers


def test_stream_outlives_a_script_reload(new_gate, provider, tmp_path):
    script = shutil.copy(SCRIPT, tmp_path)
    gate = new_gate(script=script, env={"PYTHONPATH": SCRIPT.parent}).start()
    stream, go_on = CHAT.stream("Hello there"), threading.Event()
    provider.script(None, ScriptedResponse([*stream.head, go_on, *stream.output, *stream.tail]))

    with gate.client() as http:
        with http.stream("POST", DEEPSEEK, json=CHAT.request("old")) as response:
            os.utime(script)
            wait_for(lambda: gate.output.count("Loading script") == 2, "the reload")
            go_on.set()
            assert response.read() == stream.body
        assert http.post(DEEPSEEK, json=CHAT.request("new")).content == stream.body

    assert sorted((row["model"], row["status"]) for row in gate.rows(2)) == [
        ("new", "ok"),
        ("old", "ok"),
    ]
    assert "Traceback" not in gate.output


def test_gate_stays_itself_while_its_script_is_gone(
    new_gate, provider, provider_certificates, tmp_path
):
    script = tmp_path / "reeve.py"
    shutil.copy(SCRIPT, script)
    gate = new_gate(script=script).start()
    provider.script(None, says("Hi"))

    script.unlink()
    wait_for(lambda: gate.output.count("Loading script") == 2, lambda: gate.output)

    with gate.client() as http:
        http.post(DEEPSEEK, json=CHAT.request("m")).raise_for_status()
    assert [row["status"] for row in gate.rows(1)] == ["ok"]
    assert not is_decrypted(provider_certificates, gate, "git.example.test")
    assert gate.output.count("Ledger:") == 1


def test_claude_plans_host_is_not_decrypted(new_gate, home, provider_certificates):
    (home / ".claude.json").write_text(json.dumps({"oauthAccount": {}}))

    gate = new_gate().start()

    assert not is_decrypted(provider_certificates, gate, "api.anthropic.com")
    assert is_decrypted(provider_certificates, gate, "api.openai.com")
    assert "You have a Claude plan" in gate.banner


def test_git_trusts_a_decrypted_host(upstream_gate, provider, home):
    provider.script(None, ScriptedResponse([b""], headers={"content-type": "text/plain"}))

    command = ["git", "ls-remote", "https://opencode.ai/repo.git"]
    subprocess.run(command, env=bare_environment(home) | upstream_gate.variables, check=True)

    assert provider.seen[0].path.startswith("/repo.git/info/refs")


def test_body_that_inflates_past_the_limit_is_refused(upstream_gate, provider):
    with upstream_gate.client() as http:
        bomb = gzip.compress(bytes(1 << 20)) * 200
        response = http.post(DEEPSEEK, content=bomb, headers={"content-encoding": "gzip"})

    assert (response.status_code, provider.seen) == (413, [])
    assert "128 MB" in response.text


def test_script_that_was_broken_for_a_while_serves_again(new_gate, provider, tmp_path):
    script = tmp_path / "reeve.py"
    shutil.copy(SCRIPT, script)
    gate = new_gate(script=script).start()
    provider.script(None, says("Hi"))

    script.write_text("(")
    gate.wait_for_output("error in script")
    shutil.copy(SCRIPT, script)
    wait_for(lambda: gate.output.count("Ledger:") == 2, "the second start")
    with gate.client() as http:
        http.post(DEEPSEEK, json=CHAT.request("m")).raise_for_status()

    assert [row["status"] for row in gate.rows(1)] == ["ok"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_stopping_writes_the_rows_of_open_streams(new_gate, provider):
    gate = new_gate().start()
    provider.script(None, ScriptedResponse([*CHAT.stream("Hello there").events[:2], HANG]))

    with gate.client() as http, http.stream("POST", DEEPSEEK, json=CHAT.request("a")) as response:
        chunks = response.iter_raw()
        read_exactly(chunks, 1)
        gate.stop()

    assert [row["status"] for row in gate.rows()] == ["aborted"]
    assert gate.process.returncode == 0
    assert "Traceback" not in gate.output, gate.output


def test_saved_flows_and_the_terminal_hold_no_key_and_no_escape_code(new_gate, provider, tmp_path):
    gate = new_gate("-w", tmp_path / "flows").start()
    provider.script(None, error(429), json_response({}))
    key = {"authorization": "Bearer sk-secret"}

    with gate.client() as http:
        http.post(
            f"{DEEPSEEK}?key=sk-secret",
            json=CHAT.request("a\x1b[2J", text="My prompt"),
            headers=key,
        )
        http.get("https://api.deepseek.com/models?key=sk-secret", headers=key)
    gate.stop()

    saved = (tmp_path / "flows").read_bytes()
    assert b"api.deepseek.com" in saved
    assert b"My prompt" in saved
    assert "sk-secret" not in saved.decode("latin-1") + gate.output + gate.ledger.read_text()
    assert "has no chain" in gate.output
    assert "\x1b" not in gate.output


def test_demo_tells_its_story_and_leaves_no_file(home):
    command = [sys.executable, "-c", "from opencode_reeve.cli.main import main; main()", "demo"]

    done = subprocess.run(
        command, env=bare_environment(home), capture_output=True, text=True, timeout=120, check=True
    )

    for text in (
        "x-reeve-fallback: 2/acme/spare",
        "raven_seek {'query'",
        "I see my grep call",
        "error 429",
    ):
        assert text in done.stdout
    assert list(home.iterdir()) == []
