"""`reeve run`, `setup`, `doctor` and `env`, with real opencode and no gate started beforehand."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from opencode_reeve.config.address import Address
from tests.opencode.agent import NEEDLE, follows
from tests.support import catalog
from tests.support.mitmdump import REEVE, wait_for
from tests.support.provider import HANG, Reply, error, says
from tests.support.tmux import Tmux

MODEL = "deepseek/deepseek-v4-pro"


class User:
    """Behind a company's proxy, with its CA."""

    def __init__(self, opencode, home, project, provider, ca):
        self.opencode, self.home, self.project = opencode, home, project
        proxy = f"http://me:p%40ss@127.0.0.1:{provider.proxy_port}"
        self.env = opencode.environment(home, project) | {"HTTPS_PROXY": proxy, "REEVE_PORT": "0"}
        self.env |= {"NODE_EXTRA_CA_CERTS": str(ca), "REEVE_CATALOG": str(catalog.write(home))}

    def start(self, *words, **env):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        return subprocess.Popen(
            [*REEVE, *words],
            env=self.env | env,
            cwd=self.project,
            text=True,
            stderr=subprocess.STDOUT,
            **pipes,
        )

    def reeve(self, *words, status=0, typed="", **env):
        process = self.start(*words, **env)
        output = process.communicate(typed, timeout=40)[0]
        assert process.returncode == status, output
        return output

    def ask(self, model=MODEL, **env):
        return self.reeve(
            "run", "run", "--title", "t", *(["--model", model] if model else []), typed="Go.", **env
        )

    def rows(self):
        return list(map(json.loads, (self.home / ".reeve" / "gate.jsonl").read_text().splitlines()))

    def wait_for_the_gate_to_go(self):
        wait_for(lambda: not (self.home / ".reeve" / "address.json").exists(), "the gate's exit")


@pytest.fixture
def user(opencode, home, project, provider, provider_certificates):
    user = User(opencode, home, project, provider, provider_certificates[0])
    yield user
    user.wait_for_the_gate_to_go()


def test_two_runs_at_once_share_a_gate_that_goes_with_them(user, home, provider):
    provider.script(None, follows(NEEDLE))
    provider.script("deepseek-flash", says("All done."))
    own = json.dumps({"agent": {"build": {"prompt": "My own prompt."}}})
    assert "no model answered" in user.reeve("run", "models")  # opencode makes its database

    with ThreadPoolExecutor() as pool:
        one, two = (
            pool.submit(user.ask, OPENCODE_CONFIG_CONTENT=own),
            pool.submit(user.ask, "deepseek/deepseek-flash"),
        )

    assert "Reeve: 2 replies, $0.0002. From a fallback: 0." in one.result()
    assert "Reeve: 1 reply, $0.0000." in two.result()
    assert len({row["req"][:6] for row in user.rows()}) == 1
    assert any(
        seen.history.system.startswith("My own prompt.") for seen in provider.seen if seen.api
    )
    assert all("Basic bWU6cEBzcw==" in head for head in provider.tunnels)
    assert "launch" not in str([seen.headers for seen in provider.seen])
    assert not (home / ".config" / "opencode" / "reeve").exists()


def test_runs_that_share_a_gate_each_pay_with_their_own_key(user, home, provider):
    provider.script(None, says("All done."))
    provider.script("deepseek-v4-pro", Reply([HANG]))
    folder = home / ".config" / "opencode" / "reeve"
    folder.mkdir(parents=True)
    (folder / "fallback.jsonc").write_text('{"chains": {"standard": ["acme/big"]}}')
    words = ("run", "run", "--title", "t", "--model")

    with user.start(*words, MODEL, "Go.", ACME_API_KEY="sk-work") as first:
        first.stdin.close()
        try:
            wait_for(lambda: any(it.api for it in provider.seen), "a request")
            user.ask("reeve/standard", ACME_API_KEY="sk-private", NOT_TEXT="\udcff")
            keyless = user.reeve(*words, "reeve/standard", typed="Go.", status=1)
        finally:
            first.terminate()

    assert "no API key for acme" in keyless
    paid = [it.headers["authorization"] for it in provider.seen if it.api and "acme" in it.host]
    assert paid == ["Bearer sk-private"]


def test_doctor_judges_the_keys_that_this_shell_would_pay_with(user, new_gate):
    gate = new_gate()
    gate.configure({"chains": {"standard": ["groq/m"]}})
    gate.start()

    assert "set GROQ_API_KEY" in user.reeve("doctor", status=1, HTTPS_PROXY="")
    assert "GROQ_API_KEY" not in user.reeve("doctor", GROQ_API_KEY="k", HTTPS_PROXY="")
    # A plain opencode's fallbacks are paid by the gate.
    assert "set GROQ_API_KEY" in user.reeve("doctor", status=1, GROQ_API_KEY="k", **gate.variables)
    gate.stop()


def test_receipt_and_doctor_tell_of_a_ledger_that_cannot_be_written(user, new_gate, provider):
    gate = new_gate().start()
    gate.ledger.mkdir()
    provider.script(None, says("All done."))

    assert f"cannot write {gate.ledger}" in user.ask()
    assert f"FAULT Reeve cannot write {gate.ledger}" in user.reeve("doctor", status=1)
    gate.stop()


def test_serve_waits_for_a_gate_that_is_about_to_go(user, home):
    (home / ".reeve").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as leaving:
        port = str(leaving.getsockname()[1])
        Address(f"http://127.0.0.1:{port}", "key", "").write(home / ".reeve")
        gate = user.start("serve", "-p", port, PYTHONUNBUFFERED="1")
        time.sleep(2)

    with gate:
        has_started = any("Ledger:" in line for line in gate.stdout)
        gate.terminate()

    assert has_started


def test_providers_on_localhost_and_in_the_projects_config_reach_the_ledger(
    user, provider, project
):
    urls = {"near": f"http://localhost:{provider.port}/v1", "own": "https://own.example.test/v1"}
    entries = {
        name: {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"m": {}}}
        for name, url in urls.items()
    }
    (project / "opencode.json").write_text(json.dumps({"provider": entries}))
    provider.script(None, says("All done."))

    for name in urls:
        assert "All done." in user.ask(f"{name}/m")

    assert [row["provider"] for row in user.rows()] == list(urls)
    assert [seen.host for seen in provider.seen if seen.api] == [
        f"localhost:{provider.port}",
        "own.example.test",
    ]
    report = user.reeve("doctor")
    assert "near is on localhost" in report
    assert "--set reeve_hosts=own.example.test" in report


def test_signals_and_the_exit_status_are_passed_on(user, provider):
    provider.script(None, error(400), Reply([HANG]))
    user.reeve("run", "run", "--title", "t", "--model", MODEL, typed="Go.", status=1)

    with user.start("run", "run", "--title", "t", "--model", MODEL, "Go.") as process:
        process.stdin.close()
        wait_for(lambda: sum(bool(it.api) for it in provider.seen) == 2, "a request")
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) != 0

    assert provider.seen[-1].hung_up.wait(10)


def test_missing_opencode_busy_port_and_broken_config_get_one_line(user, home):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        said = [user.reeve("run", status=1, REEVE_PORT=str(busy.getsockname()[1]))]
    said.append(user.reeve("run", status=1, REEVE_OPENCODE="absent"))
    (home / ".config" / "opencode" / "reeve").mkdir(parents=True)
    (home / ".config" / "opencode" / "reeve" / "fallback.jsonc").write_text("{\n,}")
    said.append(user.reeve("run", status=1))

    assert [it.count("\n") for it in said] == [1, 1, 1]
    assert all(map(str.count, said, ("is not free", "absent is not on PATH", "fallback.jsonc:2")))


def test_after_setup_plain_opencode_is_as_before_and_a_429_falls_back(
    user, home, provider, project
):
    provider.script(None, says("All done."))

    def plain(*words):
        standalone = ["--standalone"] * (user.opencode.version == "v2")
        command = [user.opencode.binary, "run", *standalone, "--title", "t", *words]
        subprocess.run(
            command, input=b"Go.", env=user.env, cwd=project, capture_output=True, check=True
        )
        return provider.seen[-1]

    default = plain().model
    user.ask(None)
    assert provider.seen[-1].model == default
    user.reeve("setup", "--yes")

    assert plain().model == default
    foreman = plain("--agent", "foreman", "--model", MODEL)
    assert foreman.history.system.startswith("You are the foreman")
    assert b"reeve-review" in foreman.raw.replace(b"load the skill reeve-review", b"")
    provider.script("deepseek-v4-pro", error(429))
    assert "From a fallback: 1." in user.ask()


def test_env_serves_each_shell_and_doctor_finds_what_is_wrong_with_it(user, new_gate, tmp_path):
    assert "no gate is running" in user.reeve("env", status=1)
    gate = new_gate().start()
    for shell in filter(shutil.which, ("bash", "zsh", "fish")):
        script = (
            user.reeve("env", "--shell", shell, NO_PROXY="it's $odd")
            + 'echo "$no_proxy"; curl -s https://probe.reeve.invalid'
        )
        assert (
            subprocess.check_output([shell, "-c", script], text=True)
            == "it's $odd,localhost,127.0.0.1,::1\nReeve\n"
        )
    assert f"$env:HTTPS_PROXY='{gate.url}'" in user.reeve("env", "--shell", "powershell")

    assert "ok    With this shell's variables" in user.reeve("doctor", **gate.variables)
    wrong = gate.variables | {
        "NODE_EXTRA_CA_CERTS": user.env["NODE_EXTRA_CA_CERTS"],
        "no_proxy": "api.x.ai",
    }
    gate.configure({"chains": {"standard": ["groq/m"]}})
    report = user.reeve("doctor", status=1, **wrong)
    assert all(
        it in report for it in ("lacks Reeve's CA", "NO_PROXY lets xai bypass", "set GROQ_API_KEY")
    )
    gate.stop()


@pytest.mark.skipif(
    not (shutil.which("tmux") or os.environ.get("REEVE_REQUIRE_TOOLS")), reason="needs tmux"
)
def test_opencodes_own_screen(user, home, provider, project):
    provider.script(None, says("The model has answered."))
    env = user.env | {"LANG": "C.UTF-8", "OPENCODE_CONFIG_CONTENT": json.dumps({"model": MODEL})}

    tmux = Tmux(home, env, project)
    tmux("new-session", "-d", "-x", "140", "-y", "40", f"{shlex.join([*REEVE, 'run'])}; sleep 60")
    try:
        tmux.shows("Ask anything")
        for typed, answer in (("Hello", "The model has answered."), ("/raven stats", "All time:")):
            tmux("send-keys", "-l", typed)
            tmux.shows(typed)
            tmux("send-keys", "Enter")
            tmux.shows(answer)
        tmux("send-keys", "C-c")
        tmux.shows("From a fallback: 0.")
    finally:
        tmux("kill-server")
