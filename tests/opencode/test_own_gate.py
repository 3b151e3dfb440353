"""Each command has a gate of its own, which goes with it and comes back if it dies."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from mitmproxy.io import FlowReader

from tests.opencode.agent import follows
from tests.support.mitmdump import ROOT, wait_for
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.user import MODEL, gate_of
from tests.support.wire import CHAT

either_version = pytest.mark.parametrize("version", ["v2"])


def to_models(provider):
    return [seen for seen in provider.seen if seen.api]


def test_each_run_pays_with_its_own_key_and_serves_no_one_else(user, provider):
    provider.script(None, says("All done."))
    provider.script("deepseek-v4-pro", ScriptedResponse([HANG]))
    user.set_chains(chains={"standard": ["acme/big"]})

    with user.start("run", *user.asking("Go."), ACME_API_KEY="sk-work") as first:
        first.stdin.close()
        try:
            wait_for(lambda: to_models(provider), "a request")
            user.ask(model="reeve/standard", ACME_API_KEY="sk-private", NOT_TEXT="\udcff")
            keyless = user.ask(model="reeve/standard", status=1)
            (port,) = (
                socket.laddr.port for socket in gate_of(first).net_connections() if not socket.raddr
            )
            url, request = f"http://127.0.0.1:{port}/v1/chat/completions", CHAT.request("standard")
            stranger = httpx.post(url, json=request, trust_env=False)
        finally:
            first.terminate()

    assert "no API key for acme" in keyless
    assert stranger.status_code == 401
    paid = [seen.headers["authorization"] for seen in to_models(provider) if "acme" in seen.host]
    assert paid == ["Bearer sk-private"]


@either_version
def test_each_run_goes_through_its_own_proxy(user, provider):
    provider.script(None, says("All done."))
    other = user.env["HTTPS_PROXY"].replace("me:p%40ss", "you:pw")
    user.reeve("run", "models")  # opencode makes its database

    with ThreadPoolExecutor() as pool:
        outputs = [pool.submit(user.ask), pool.submit(user.ask, HTTPS_PROXY=other)]

    assert all("Reeve: 1 response" in output.result() for output in outputs)
    for login in ("bWU6cEBzcw==", "eW91OnB3"):
        assert any("api.deepseek.com" in head and login in head for head in provider.tunnels)


def test_killed_gate_comes_back_with_the_same_keys(user, provider):
    user.set_chains(chains={"standard": ["acme/big"]})
    provider.script(None, ScriptedResponse([HANG]), says("All done."))

    with user.start("run", *user.asking("Go.", model="reeve/standard"), ACME_API_KEY="sk-a") as run:
        run.stdin.close()
        wait_for(lambda: to_models(provider), "a request")
        gate_of(run).kill()
        output = run.stdout.read()

    assert "All done." in output
    assert "the gate died, and was started again" in output
    assert [seen.headers["authorization"] for seen in to_models(provider)] == ["Bearer sk-a"] * 2
    assert [row["status"] for row in user.rows()] == ["ok"]


@either_version
def test_gate_goes_with_a_command_that_is_killed_and_opencode_goes_on(user, provider):
    waits = (user.opencode.shell_tool, {"command": "until test -e go; do sleep 0.1; done"})
    provider.script(None, follows(waits))

    with user.start("run", *user.asking("Go.")) as run:
        run.stdin.close()
        wait_for(user.rows, "a row")
        gate = gate_of(run)
        run.kill()
        wait_for(lambda: not gate.is_running() or gate.status() == psutil.STATUS_ZOMBIE, "its end")
        user.write("go", "")
        assert "All done." in run.stdout.read()

    assert len(user.rows()) == 1


@either_version
def test_gate_outlasts_a_sleep_and_a_reinstall(user, provider, tmp_path):
    installed = shutil.copytree(ROOT / "addons", tmp_path / "installed")
    go_on = threading.Event()
    user.set_chains(chains={"c": ["deepseek/deepseek-flash"]}, chain_for_model={MODEL: "c"})
    provider.script("deepseek-v4-pro", ScriptedResponse([go_on, b"{}"], 429))
    provider.script(None, says("All done."))

    with user.start("run", *user.asking("Go."), PYTHONPATH=str(installed)) as run:
        run.stdin.close()
        wait_for(lambda: to_models(provider), "a request")
        gate = gate_of(run)
        gate.suspend()
        shutil.rmtree(installed)
        gate.resume()
        go_on.set()
        output = run.stdout.read()

    assert "All done." in output
    assert "From a fallback: 1." in output


@either_version
@pytest.mark.parametrize("fault", ["no folder", "no ledger", "corrupt state"])
def test_home_that_cannot_be_used_stops_nothing_and_is_named(user, provider, fault):
    provider.script(None, says("All done."))
    file = {"no folder": "", "no ledger": "/gate.jsonl/in-the-way", "corrupt state": "/state.db"}

    def spoil():
        user.write(f"~/.reeve{file[fault]}", "garbage " * 1000)

    spoil()
    output = user.ask()
    assert "All done." in output
    assert str(user.home / ".reeve") in output
    assert "1 response" in output
    spoil()
    assert f"{user.home / '.reeve'}" in user.reeve("doctor", status=1).partition("FAULT")[2]


def test_password_on_my_gate_costs_the_run_nothing(user, new_gate, provider):
    new_gate("--set", "proxyauth=me:p w").start()
    provider.script(None, says("All done."))

    assert "Reeve: 1 response" in user.ask()
    assert "proxy-authorization" not in to_models(provider)[0].headers


def test_my_gate_shows_a_routed_request_as_a_flow_to_its_provider(
    user, new_gate, provider, tmp_path
):
    gate = new_gate("-w", tmp_path / "flows").start()
    provider.script(None, says("All done."))

    user.ask()
    gate.stop()

    with (tmp_path / "flows").open("rb") as file:
        (flow,) = FlowReader(file).stream()
    assert flow.request.url.startswith("https://api.deepseek.com/")
    assert json.loads(flow.request.content)["model"] == "deepseek-v4-pro"
    assert flow.response.content == CHAT.stream("All done.").body


@either_version
def test_cooldown_holds_for_the_next_command(user, provider):
    user.set_chains(chains={"c": ["deepseek/deepseek-flash"]}, chain_for_model={MODEL: "c"})
    provider.script("deepseek-v4-pro", error(429))
    provider.script(None, says("All done."))

    user.ask()
    user.ask()

    assert [seen.model for seen in to_models(provider)] == [
        "deepseek-v4-pro",
        *["deepseek-flash"] * 2,
    ]


@either_version
def test_budget_that_is_spent_or_cannot_work_shows_in_doctor_and_in_a_run(user, provider):
    provider.script(None, says("All done."))
    user.set_chains(limits={"daily_usd": 0.00005})
    user.write("opencode.json", {"model": "openai/gpt-5.4-mini"})
    unpriced = "limits.daily_usd cannot count openai/gpt-5.4-mini"

    assert unpriced in user.reeve("doctor", status=1)
    assert unpriced in user.ask(model=None)
    user.ask()
    assert "limits.daily_usd is 5e-05" in user.reeve("doctor", status=1)
    assert "limits.daily_usd is 5e-05" in user.reeve("run", "models")


@either_version
def test_response_that_is_cut_by_ctrl_c_is_in_the_summary(user, provider):
    stream, has_begun = CHAT.stream("Half a thought"), threading.Event()
    provider.script(
        None, ScriptedResponse([*stream.head, *stream.output, 0.5, has_begun.set, HANG])
    )

    with user.start("run", *user.asking("Go.")) as run:
        run.stdin.close()
        assert has_begun.wait(60)
        os.kill(run.pid, signal.SIGINT)
        output = run.stdout.read()

    (row,) = user.rows()
    assert (row["status"], row["cost_usd"] > 0) == ("aborted", True)
    assert f"${row['cost_usd']:.4f}" in output
