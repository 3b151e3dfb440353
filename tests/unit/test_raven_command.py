import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from opencode_reeve.cli.local import read_config
from opencode_reeve.cli.main import main
from opencode_reeve.config import paths
from opencode_reeve.upgrading import upgrade_command


def raven(*words):
    return CliRunner().invoke(main, ["raven", *words])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def test_command_changes_one_key_and_keeps_the_rest_of_the_file():
    write(paths.raven_file(), '\ufeff{\r\n  // mine\r\n  "enabled": true,\r\n}\r\n')

    for words in (["off"], ["model", "groq/m"], ["timeout", "20"], ["effort", "high"]):
        assert raven(*words).exit_code == 0

    assert (
        paths.raven_file().read_bytes().startswith(b'\xef\xbb\xbf{\r\n  // mine\r\n  "enabled": f')
    )
    assert raven().output.startswith("Raven is off. Model: groq/m. Effort: high. Timeout: 20 s.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stat"], 'did you mean "stats"?'),
        (["timeout", "soon"], "a whole number of seconds"),
        (["effort", "hard"], "one of none, minimal, low"),
        (["model", "haiku"], 'not a "provider/model"'),
        (["model", "antropic/haiku"], 'did you mean "anthropic"?'),
        (["off", "now"], "Too many words"),
    ],
)
def test_bad_command_says_what_is_allowed_and_writes_nothing(words, message):
    result = raven(*words)

    assert (result.exit_code, message in result.output) == (1, True)
    assert not paths.raven_file().exists()


def test_broken_file_is_not_written_to():
    write(paths.raven_file(), '{"reasoning_effort": "hard"}')

    assert "reasoning_effort: must be 'none', 'minimal'" in raven("off").output
    assert paths.raven_file().read_text() == '{"reasoning_effort": "hard"}'


def test_file_of_opencode_raven_2_is_read_beneath_ours():
    seek = {"model": "groq/m", "timeout": 600, "instructions": "", "routeTools": ["grep"]}
    file = {"raven_seek": seek, "raven_mcp": {"timeout": 5}, "stats": {"bytes": 1}}
    write(paths.predecessors_raven_file(), json.dumps(file))

    raven("timeout", "30")

    config = read_config()
    assert (config.raven.model, config.raven.timeout, config.raven.route_tools) == (
        "groq/m",
        30,
        ["grep"],
    )
    assert config.warnings[0].endswith("ignored: raven_mcp")


def test_config_only_denies_and_leaves_the_users_own_entries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = {"mcp": {"servers": {"exa": {}, "db": {}}}, "commands": {"raven": {}}}
    write(tmp_path / "opencode.json", json.dumps(own))

    config = json.loads(raven("config").output)

    assert list(config) == ["agent"]
    assert "model" not in config["agent"]["raven"]
    assert set(config["agent"]["raven"]["permission"].values()) == {"deny"}
    assert "db_*" in config["agent"]["raven"]["permission"]
    assert list(json.loads(raven("config", "--with-servers").output)["mcp"]) == [
        "context7",
        "grep_app",
    ]


@pytest.mark.parametrize(
    ("marker", "origin", "command"),
    [
        ("uv-receipt.toml", {"url": "https://h/r", "vcs_info": {}}, "uv tool upgrade"),
        ("pipx_metadata.json", {"url": "file:///src", "dir_info": {}}, "pull && pipx reinstall"),
        ("none", {"url": "https://token@h/r", "vcs_info": {}}, "--force-reinstall git+https://h/r"),
    ],
)
def test_upgrade_command_follows_the_way_of_installing(tmp_path, marker, origin, command):
    (tmp_path / marker).touch()

    assert command in upgrade_command(origin, Path(tmp_path), "pip")
    assert raven("update").output.startswith("Reeve 0.")
