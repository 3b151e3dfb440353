"""What the agent runs under `reeve run` meets what it would meet under plain opencode."""

import json
import shlex
import sys

import pytest

from tests.opencode.agent import follows, last_turn
from tests.support.mitmdump import closed_port, wait_for
from tests.support.provider import ScriptedResponse, error, says
from tests.support.user import MODEL

PYTHON = shlex.quote(sys.executable)
VARIES = ("OPENCODE_PID", "OPENCODE_SESSION_ID", "OPENCODE_PASSWORD", "_", "SHLVL")


def results_of(commands, user, provider, **env):
    """Each command's result by its name: without Reeve, and with it."""
    calls = [(user.opencode.shell_tool, {"command": command}) for command in commands.values()]
    provider.script(MODEL.partition("/")[2], follows(calls))
    results = []
    for ask in (user.ask_plainly, user.ask):
        ask(**env)
        results.append(dict(zip(commands, last_turn(provider).results, strict=True)))
    return results


def variables_in(text):
    pairs = (line.partition("=") for line in text.splitlines())
    return {name: value for name, _, value in pairs if name not in VARIES}


@pytest.mark.parametrize("own", [None, '{"username": "me"} // mine'], ids=["unset", "set"])
def test_shell_and_mcp_servers_get_none_of_reeves_variables(user, provider, own):
    server = {"type": "local", "command": ["sh", "-c", "env >> server.env; echo END >> server.env"]}
    user.write("opencode.json", {"mcp": {"mine": server}})

    plain, through = results_of({"env": "env"}, user, provider, OPENCODE_CONFIG_CONTENT=own)

    assert variables_in(through["env"]) == variables_in(plain["env"])
    servers = (user.project / "server.env").read_text()
    assert servers.count("END") >= 2
    assert "REEVE_PLUGIN" not in servers
    assert "opencode_reeve" not in servers


def test_shell_meets_the_same_network_and_no_usual_port_is_taken(user, provider):
    user.set_chains(chains={"c": ["anthropic/claude-haiku-4-5"]}, chain_for_model={"*": "c"})
    provider.script("revoked", error(401))
    provider.script("claude-haiku-4-5", says("From a fallback."))
    provider.script(None, ScriptedResponse([b""], headers={"content-type": "text/plain"}))
    user.write(
        "ports.py",
        "import psutil\n"
        "for parent in psutil.Process().parents():\n"
        "    if 'opencode_reeve.cli' in parent.cmdline():\n"
        "        print([c.laddr.port for c in parent.net_connections() if c.status == 'LISTEN'])\n",
    )
    body = json.dumps({"model": "revoked", "messages": [{"role": "user", "content": "Mine."}]})
    commands = {
        "revoked key": 'curl -s -o /dev/null -w "%{http_code}" --cacert "$NODE_EXTRA_CA_CERTS" '
        f"https://api.deepseek.com/chat/completions -d '{body}'",
        "dead port": f"curl -s http://127.0.0.1:{closed_port()}/; echo $?",
        "token in a URL": f"curl -s {provider.url}/?token=tok-123456; echo $?",
        "git": 'GIT_SSL_CAINFO="$NODE_EXTRA_CA_CERTS" git ls-remote https://opencode.ai/r.git; '
        "echo $?",
        "ports": f"{PYTHON} ports.py",
    }

    plain, through = results_of(commands, user, provider)

    expected = {"revoked key": "401", "dead port": "7", "token in a URL": "0", "git": "0"}
    for results in (plain, through):
        assert {name: results[name].strip() for name in expected} == expected
    assert "claude-haiku-4-5" not in provider.models_requested
    assert "tok-123456" not in user.log
    (port,) = json.loads(through["ports"])
    assert port != 8080


def test_background_job_keeps_the_network_after_opencode_ends(user, provider):
    job = (
        "for _ in $(seq 600); do test -e ended && break; sleep 0.1; done; "
        'curl -s --cacert "$NODE_EXTRA_CA_CERTS" https://late.example.test/'
    )
    provider.script(None, ScriptedResponse([b"ok"]))
    user.write(
        "detach.py",
        "from subprocess import DEVNULL, Popen\n"
        f"Popen({job!r}, shell=True, start_new_session=True, stdout=DEVNULL, stderr=DEVNULL)\n",
    )
    shell = (user.opencode.shell_tool, {"command": f"{PYTHON} detach.py"})
    provider.script(MODEL.partition("/")[2], follows(shell))

    user.ask()
    user.write("ended", "")

    wait_for(lambda: any(seen.host == "late.example.test" for seen in provider.seen), "the job")


def test_users_http_proxy_gets_nothing_that_is_meant_for_the_gate(user, provider):
    provider.script(None, says("All done."))

    assert "1 response" in user.ask(HTTP_PROXY=user.env["HTTPS_PROXY"])

    assert provider.tunnels
    assert all(head.startswith("CONNECT") for head in provider.tunnels)
