import json

import jsonschema
import pytest
from click.testing import CliRunner

from opencode_reeve.cli.local import read_setup
from opencode_reeve.cli.main import main
from opencode_reeve.config import jsonc, paths, schemas
from tests.support import catalog
from tests.support.mitmdump import ROOT

OWN = (
    '\ufeff// mine\r\n{\r\n\t"agent": {"scout": {"prompt": "Mine"}}, // kept\r\n'
    '\t"provider": {\r\n\t\t"x": {"options": {"apiKey": "{env:DEEPSEEK_API_KEY}"}},\r\n\t},\r\n'
    '\t"providers": {"reeve": {"settings": {"baseURL": "http://127.0.0.1:18080/v1"}}}\r\n}\r\n'
)


@pytest.fixture
def setup(tmp_path, monkeypatch):
    monkeypatch.setenv("REEVE_CATALOG", str(catalog.write(tmp_path)))
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-d-secret")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-a-secret")
    paths.opencode_config_dir().mkdir(parents=True)
    return lambda *words, typed=None: CliRunner().invoke(main, ["setup", *words], typed)


def files():
    return {
        it.name: it.read_bytes() for it in paths.opencode_config_dir().rglob("*") if it.is_file()
    }


def test_nothing_is_written_without_a_yes(setup):
    result = setup(typed="n\nn\n")

    assert "deepseek at api.deepseek.com, billed to the key env.DEEPSEEK_API_KEY" in result.output
    assert (result.exit_code, files()) == (1, {})


def test_entries_are_added_once_and_undone_to_the_byte(setup):
    file = paths.opencode_config_dir() / "opencode.jsonc"
    file.write_bytes(OWN.encode())

    assert "need the gate" in setup("--yes").output

    written, config = files(), jsonc.read(file).value
    assert set(written) == {"opencode.jsonc", "fallback.jsonc", "fallback.schema.json"}
    assert b"-secret" not in b"".join(written.values())
    assert (config["agent"]["scout"], len(config["agent"])) == ({"prompt": "Mine"}, 10)
    assert config["providers"]["reeve"]["settings"]["baseURL"] == "http://127.0.0.1:8080/v1"
    assert {"model", "mcp"}.isdisjoint(config)
    loaded = read_setup()
    assert (loaded.warnings, loaded.chains.settings.chain_name_for("deepseek/any")) == (
        [],
        "standard",
    )
    jsonschema.validate(
        jsonc.read(paths.fallback_file()).value, json.loads(written["fallback.schema.json"])
    )
    assert [it.read_bytes() for it in (paths.home() / "backups").iterdir()] == [OWN.encode()]
    assert "Nothing to change" in setup("--yes").output
    assert files() == written
    setup("--undo")
    assert files() == {"opencode.jsonc": OWN.encode()}


def test_undo_keeps_what_the_user_has_changed_since(setup):
    setup(typed="y\ny\n")
    file = paths.opencode_config_dir() / "opencode.json"
    config = json.loads(file.read_text())
    assert list(config["mcp"]) == ["context7", "exa", "grep_app"]
    config["agent"]["critic"]["model"] = "mine/own"
    file.write_text(json.dumps(config | {"theme": "dark"}))

    assert "agent.critic" in setup("--undo").output

    assert list(files()) == ["opencode.json"]
    left = json.loads(file.read_text())
    assert (list(left), list(left["agent"])) == (["$schema", "agent", "theme"], ["critic"])


def test_config_that_does_not_parse_is_never_written_to(setup):
    (paths.opencode_config_dir() / "opencode.json").write_text('{\n"a": 1\n"b": 2}')

    result = setup("--yes")

    assert (result.exit_code, "opencode.json:3" in result.output) == (1, True)
    assert files() == {"opencode.json": b'{\n"a": 1\n"b": 2}'}


@pytest.mark.parametrize("name", schemas.KINDS)
def test_shipped_schema_is_current(name):
    shipped = json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())

    assert shipped == json.loads(schemas.schema_text(name)), "write schemas.schema_text(name) there"


def test_with_one_key_each_model_still_has_another_to_fall_back_on(setup, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    setup("--yes")

    settings = read_setup().chains.settings
    for ref in (f"anthropic/{model}" for model in catalog.PROVIDERS["anthropic"]):
        assert set(settings.chains[settings.chain_name_for(ref)].targets) - {ref}


def test_own_chains_stay_and_the_tiers_get_those_that_they_lack(setup):
    own = '{"chains": {"standard": ["deepseek/b"]}, "chain_for_model": {"x/*": "standard"}} // mine'
    paths.fallback_file().parent.mkdir()
    paths.fallback_file().write_text(own)

    assert "anthropic at api.anthropic.com" in setup("--yes").output

    settings = read_setup().chains.settings
    assert list(settings.chains) == ["standard", "reasoning", "free-first", "vision"]
    assert settings.chains["standard"].targets == ["deepseek/b"]
    assert settings.chain_for_model == {"x/*": "standard"}
    assert "Nothing to change" in setup("--yes").output
    setup("--undo")
    assert paths.fallback_file().read_text() == own
