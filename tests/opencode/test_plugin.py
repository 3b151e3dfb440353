"""The plugin loads wherever opencode starts, and leaves alone what is the user's."""

import socket

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn, routes
from tests.support.mitmdump import wait_for
from tests.support.provider import says
from tests.support.user import MODEL

AGENT_FILES = {
    "wrapped": "---\ndescription: Checks the notes, and\n  no more.\nmode: subagent\n---\nCheck.\n",
    "colon": "---\nsummary: Use when: the notes change\nmode: subagent\n---\nCheck.\n",
    "broken": "---\n: [\n---\nCheck.\n",
}


def test_whatever_plain_opencode_starts_with_reeve_run_starts_with(user, provider):
    for name, text in AGENT_FILES.items():
        user.write(f".opencode/agent/{name}.md", text)
    user.write("opencode.json", '{"permission": {"doom_loop": "ask"}, "snapshot": {env:SNAP}}')
    provider.script(None, follows(NEEDLE))

    assert "All done." in user.ask_plainly(SNAP="false")
    assert "All done." in user.ask(SNAP="false")
    assert routes(user) == ["carried"]
    assert "FAULT" not in user.reeve("doctor", SNAP="false")


def test_users_agent_of_the_same_name_is_as_without_reeve(user, provider):
    user.write("~/.config/opencode/agent/planner.md", "---\ndescription: Mine\nmode: all\n---\n")
    provider.script(None, says("All done."))

    def seen_by(ask):
        ask("--agent", "planner")
        return provider.seen[-1].model, set(last_turn(provider).tools) - {"raven_seek"}

    assert seen_by(user.ask) == seen_by(user.ask_plainly)


def test_rule_that_allows_all_does_not_let_a_reader_write(shared, provider):
    shared.write("opencode.json", {"permission": {"*": "allow", "edit": "allow", "bash": "allow"}})
    provider.script(
        "deepseek-flash", follows((shared.opencode.shell_tool, {"command": "touch made"}))
    )
    provider.script(None, follows(shared.opencode.dispatch("scout", "Look.")))

    shared.ask()

    assert provider.models_requested.count("deepseek-flash") == 2
    assert not (shared.project / "made").exists()


def test_server_has_it_in_each_directory(user, provider, tmp_path):
    provider.script(None, says("All done."))
    (tmp_path / "other").mkdir()

    with user.serving() as server:
        for count, directory in enumerate((user.project, tmp_path / "other"), 1):
            server.run(directory, "Go.", MODEL)
            wait_for(lambda count=count: len(user.rows()) == count, lambda: user.log, 60)

    assert "Reeve: 2 responses" in user.said


def test_with_no_greeting_reeve_says_so(user, provider, tmp_path):
    unaware = user.write(
        "unaware", f'#!/bin/sh\nexec env -u OPENCODE_CONFIG_CONTENT {user.opencode.binary} "$@"'
    )
    unaware.chmod(0o755)
    provider.script(None, says("All done."))

    output = user.ask(REEVE_OPENCODE=str(unaware))

    assert "All done." in output
    assert "opencode did not load the plugin" in output
    assert "does not load the plugin" in user.reeve("doctor", status=1, REEVE_OPENCODE=str(unaware))


def test_gate_that_has_stopped_fails_no_turn(user, provider, new_gate):
    gate = new_gate().start()
    gate.stop()
    provider.script(None, says("All done."))

    config = gate.variables["OPENCODE_CONFIG_CONTENT"]
    assert "All done." in user.ask_plainly(OPENCODE_CONFIG_CONTENT=config)
    assert not any("reeve" in name for seen in provider.seen for name in seen.headers)


@pytest.mark.parametrize(("version", "is_tuned"), [("v1", False)])
def test_first_start_does_not_wait_for_a_registry_that_never_answers(user, provider):
    provider.script(None, follows(("bash", {"command": "env"})))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        registry = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = {"npm_config_offline": None, "npm_config_registry": registry, "NO_PROXY": "127.0.0.1"}
        assert "All done." in user.ask(**env)

    assert "npm_config_offline" not in last_turn(provider).results[0]
