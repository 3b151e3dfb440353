"""`reeve run`, `setup`, `doctor` and `env`, with real opencode and no gate started beforehand."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess

import pytest

from tests.opencode.agent import NEEDLE, follows
from tests.support.mitmdump import REEVE, wait_for
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.tmux import Tmux
from tests.support.user import MODEL


def test_doctor_judges_the_keys_that_would_pay(user, new_gate):
    user.set_chains(chains={"standard": ["groq/gpt-oss"]})

    assert "set GROQ_API_KEY" in user.reeve("doctor", status=1)
    assert "opencode loads the plugin" in user.reeve("doctor", GROQ_API_KEY="k")
    new_gate().start()
    assert "set GROQ_API_KEY" in user.reeve("doctor", status=1, GROQ_API_KEY="k")


def test_providers_on_localhost_and_in_the_projects_config_reach_the_ledger(
    user, provider, project, new_gate
):
    urls = {"near": f"http://localhost:{provider.port}/v1", "own": "https://own.example.test/v1"}
    entries = {
        name: {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"m": {}}}
        for name, url in urls.items()
    }
    (project / "opencode.json").write_text(json.dumps({"provider": entries}))
    provider.script(None, says("All done."))

    with user.serving() as server:
        for name in urls:
            assert "All done." in server.run(project, "Go.", f"{name}/m")

    assert [row["provider"] for row in user.rows()] == list(urls)
    assert [seen.host for seen in provider.seen if seen.api] == [
        f"localhost:{provider.port}",
        "own.example.test",
    ]
    report = user.reeve("doctor", status=1, **new_gate().start().proxy_variables)
    assert "near is on localhost" in report
    assert "--set reeve_hosts=own.example.test" in report


def test_signals_and_the_exit_status_are_passed_on(user, provider):
    provider.script(None, error(400), ScriptedResponse([HANG]))
    user.reeve("run", "run", "--title", "t", "--model", MODEL, typed="Go.", status=1)

    with user.start("run", "run", "--title", "t", "--model", MODEL, "Go.") as process:
        process.stdin.close()
        wait_for(lambda: sum(bool(seen.api) for seen in provider.seen) == 2, "a request")
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) != 0

    assert provider.seen[-1].hung_up.wait(10)


def test_missing_opencode_busy_port_and_broken_config_get_one_line(user, home, provider):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        said = [user.reeve("run", status=1, REEVE_PORT=str(busy.getsockname()[1]))]
    said.append(user.reeve("run", status=1, REEVE_OPENCODE="absent"))
    (home / ".config" / "opencode" / "reeve").mkdir(parents=True)
    (home / ".config" / "opencode" / "reeve" / "fallback.jsonc").write_text("{\n,}")
    said.append(user.ask(status=1).splitlines(keepends=True)[-1])  # opencode has begun by then

    assert [output.count("\n") for output in said] == [1, 1, 1]
    assert all(map(str.count, said, ("is not free", "absent is not on PATH", "fallback.jsonc:2")))
    assert not any(seen.api for seen in provider.seen)


@pytest.mark.parametrize("is_tuned", [False])  # the default is chosen from the whole catalog
def test_default_model_is_that_of_plain_opencode_and_setup_gives_it_a_chain(user, provider):
    provider.script(None, says("All done."))

    def default(ask):
        ask(model=None)
        return [seen for seen in provider.seen if seen.api][-1].model

    assert default(user.ask) == default(user.ask_plainly)
    user.reeve("setup", "--yes")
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
    wrong = gate.proxy_variables | {
        "NODE_EXTRA_CA_CERTS": user.env["NODE_EXTRA_CA_CERTS"],
        "no_proxy": "api.x.ai",
    }
    gate.configure({"chains": {"standard": ["groq/m"]}})
    report = user.reeve("doctor", status=1, **wrong)
    assert all(
        fault in report
        for fault in ("lacks Reeve's CA", "NO_PROXY lets xai bypass", "set GROQ_API_KEY")
    )
    gate.stop()


@pytest.mark.skipif(
    not (shutil.which("tmux") or os.environ.get("REEVE_REQUIRE_TOOLS")), reason="needs tmux"
)
def test_opencodes_own_screen(user, opencode, home, provider, project):
    provider.script(None, follows(NEEDLE, (opencode.shell_tool, {"command": "env > shell.env"})))
    user.set_chains(limits={"daily_usd": 5})
    user.write("opencode.json", {"model": "openai/gpt-5.4-mini"})
    env = user.env | {"LANG": "C.UTF-8", "HTTP_PROXY": user.env["HTTPS_PROXY"]}

    tmux = Tmux(home, env, project)
    tmux("new-session", "-d", "-x", "140", "-y", "50", f"{shlex.join([*REEVE, 'run'])}; sleep 60")

    def enter(typed):
        tmux("send-keys", "-l", typed)
        tmux.shows(typed)
        tmux("send-keys", "Enter")

    try:
        tmux.shows("GPT-5.4 mini")
        enter("Hello")
        for text in ("limits.daily_usd cannot count", "raven_seek: grep @needle", "All done."):
            tmux.shows(text)
        enter("/raven stats")
        tmux.shows("All time:")
        tmux("send-keys", "C-c")
        tmux.shows("From a fallback: 0.")
    finally:
        tmux("kill-server")

    assert all(head.startswith("CONNECT") for head in provider.tunnels)
    assert not re.search("REEVE_PLUGIN|OPENCODE_CONFIG", (project / "shell.env").read_text())
