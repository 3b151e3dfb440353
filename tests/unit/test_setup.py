import json
import os
import shutil
import subprocess
from unittest.mock import ANY

import jsonschema
import pytest
from click.testing import CliRunner

from opencode_reeve.cli.local import read_config
from opencode_reeve.cli.main import main
from opencode_reeve.config import editing, jsonc, paths, schemas
from opencode_reeve.dialects import CHAT
from opencode_reeve.fallback.tiers import TIERS
from tests.support import catalog, certificates, first_setup
from tests.support.mitmdump import REEVE, ROOT
from tests.support.provider import Provider, error, json_response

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
        file.name: file.read_bytes()
        for file in paths.opencode_config_dir().rglob("*")
        if file.is_file()
    }


def test_nothing_is_written_without_a_yes(setup):
    result = setup(typed="n\nn\n")

    assert "deepseek at api.deepseek.com, billed to the key env.DEEPSEEK_API_KEY" in result.output
    assert (result.exit_code, files()) == (1, {})


def test_entries_are_added_once_and_undone_to_the_byte(setup):
    file = paths.opencode_config_dir() / "opencode.jsonc"
    file.write_bytes(OWN.encode())

    assert "remove providers.reeve; add mcp.context7" in setup("--yes", "--with-servers").output

    written, config = files(), jsonc.read(file).value
    assert set(written) == {"opencode.jsonc", "fallback.jsonc", "fallback.schema.json"}
    assert b"-secret" not in b"".join(written.values())
    assert list(config.pop("mcp")) == ["context7", "exa", "grep_app"]
    assert config == jsonc.parse(OWN, file).value | {"providers": {}}
    loaded = read_config()
    assert (loaded.warnings, loaded.chains.settings.chain_name_for("deepseek/any")) == (
        [],
        "standard",
    )
    jsonschema.validate(
        jsonc.read(paths.fallback_file()).value, json.loads(written["fallback.schema.json"])
    )
    assert [backup.read_bytes() for backup in (paths.home() / "backups").iterdir()] == [
        OWN.encode()
    ]
    assert "Nothing to change" in setup("--yes").output
    assert files() == written
    setup("--undo")
    assert files() == {"opencode.jsonc": OWN.encode()}


def test_undo_keeps_what_the_user_has_changed_since(setup):
    setup(typed="y\ny\n")
    file = paths.opencode_config_dir() / "opencode.json"
    config = json.loads(file.read_text())
    assert list(config["mcp"]) == ["context7", "exa", "grep_app"]
    config["mcp"]["exa"]["enabled"] = False
    file.write_text(json.dumps(config | {"theme": "dark"}))

    assert "mcp.exa" in setup("--undo").output

    assert list(files()) == ["opencode.json"]
    left = json.loads(file.read_text())
    assert (list(left), list(left["mcp"])) == (["$schema", "mcp", "theme"], ["exa"])


def test_opencodes_config_is_not_touched_unless_servers_are_wanted(setup):
    setup("--yes")

    assert set(files()) == {"fallback.jsonc", "fallback.schema.json"}


@pytest.mark.parametrize("own", [{"exa": {"enabled": False}}, {"servers": {"exa": {}}}])
def test_no_server_is_added_over_the_users_own(setup, own):
    (paths.opencode_config_dir() / "config.json").write_text(json.dumps({"mcp": own}))
    (file := paths.opencode_config_dir() / "opencode.json").write_text("{}")

    assert "go to mcp.context7.com, mcp.grep.app." in setup(typed="y\ny\n").output

    assert list(jsonc.read(file).value["mcp"]) == ["context7", "grep_app"]


@pytest.mark.parametrize("text", ['{\n"a": 1\n"b": 2}', '{"mcp": {},\n\n"mcp": {}}'])
@pytest.mark.parametrize(("words", "status"), [((), 0), (("--with-servers",), 1)])
def test_config_that_does_not_parse_costs_only_the_servers(setup, home, text, words, status):
    migrated = first_setup.install("fresh", home)
    (paths.opencode_config_dir() / "opencode.jsonc").write_bytes(text.encode())

    result = setup("--yes", *words)

    assert (result.exit_code, "opencode.jsonc:3" in result.output) == (status, True)
    assert files()["opencode.jsonc"] == text.encode()
    assert list(jsonc.read(migrated).value) == ["$schema"]
    assert "standard" in read_config().chains.settings.chains
    assert setup("--undo").exit_code == 0
    assert files() == {"opencode.jsonc": text.encode()}


@pytest.mark.parametrize("name", schemas.KINDS)
def test_shipped_schema_is_current(name):
    shipped = json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())

    assert shipped == json.loads(schemas.schema_text(name)), "write schemas.schema_text(name) there"


def test_with_one_key_each_model_still_has_another_to_fall_back_on(setup, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    setup("--yes")

    settings = read_config().chains.settings
    for ref in (f"anthropic/{model}" for model in catalog.PROVIDERS["anthropic"]):
        assert set(settings.chains[settings.chain_name_for(ref)].targets) - {ref}


def test_own_chains_stay_and_the_tiers_get_those_that_they_lack(setup):
    own = '{"chains": {"standard": ["deepseek/b"]}, "chain_for_model": {"x/*": "standard"}} // mine'
    paths.fallback_file().parent.mkdir()
    paths.fallback_file().write_text(own)

    assert "anthropic at api.anthropic.com" in setup("--yes").output

    settings = read_config().chains.settings
    assert list(settings.chains) == ["standard", "reasoning", "flash", "vision"]
    assert settings.chains["standard"].targets == ["deepseek/b"]
    assert settings.chain_for_model == {"x/*": "standard"}
    assert "Nothing to change" in setup("--yes").output
    setup("--undo")
    assert paths.fallback_file().read_text() == own


def chains_of_tiers():
    chains = read_config().chains
    return [chains.chain_of_tier(chains.tier(tier, CHAT)) for tier in TIERS]


def test_paid_models_are_not_called_free(setup):
    said = setup("--yes").output

    assert "free-first" not in said + paths.fallback_file().read_text()
    assert chains_of_tiers() == ["reasoning", "standard", "flash", "vision", None]


def test_file_with_a_free_first_chain_gets_no_second_one_for_that_tier(setup):
    paths.fallback_file().parent.mkdir()
    paths.fallback_file().write_text('{"chains": {"free-first": ["deepseek/deepseek-flash"]}}')

    setup("--yes")

    assert "flash" not in read_config().chains.settings.chains
    assert chains_of_tiers()[2] == "free-first"


@pytest.fixture
def keyless(setup, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("REEVE_OPENCODE", "absent")
    return setup


def doctor():
    return CliRunner().invoke(main, ["doctor"]).output


def test_with_only_a_login_setup_and_doctor_do_not_send_the_user_to_each_other(keyless):
    paths.opencode_data_dir().mkdir(parents=True)
    login = {"openai": {"type": "oauth", "access": "token"}}
    (paths.opencode_data_dir() / "auth.json").write_text(json.dumps(login))

    said, report = keyless("--yes").output, doctor()

    assert "You have a login for openai, but a chain needs an API key" in said
    assert "auth login" not in said
    assert f'"default_chain" in {paths.fallback_file()}' in report
    assert "reeve setup" not in report


def test_doctor_recommends_setup_where_it_would_help(setup, monkeypatch):
    monkeypatch.setenv("REEVE_OPENCODE", "absent")

    assert "to fall back on\n      fix: run `reeve setup`" in doctor()


def test_with_nothing_at_all_setup_asks_for_a_key(keyless):
    assert "No API key was found" in keyless("--yes").output


@pytest.mark.parametrize("key", [{}, {"apiKey": "sk-gateway"}], ids=["ollama", "gateway"])
def test_user_of_an_own_server_gets_settings_that_work(keyless, key):
    box = {"options": {"baseURL": "http://127.0.0.1:1/v1", **key}, "models": {"a": {}, "b": {}}}
    (paths.opencode_config_dir() / "opencode.json").write_text(
        json.dumps({"provider": {"box": box}})
    )

    said = keyless("--yes").output

    assert "knows no prices for box" in said
    assert "No API key" not in said
    paths.fallback_file().parent.mkdir()
    paths.fallback_file().write_text(said[said.index("{") : said.rindex("}") + 1])
    config = read_config()
    assert (config.warnings, config.chains.settings.chain_name_for("box/a")) == ([], "standard")
    assert config.chains.by_name["standard"].targets == ["box/a", "box/b"]
    assert chains_of_tiers() == [*["standard"] * 4, None]


with_and_without_record = pytest.mark.parametrize("record", [True, False])


def edit(file, keys, value):
    file.write_text(editing.with_value(file.read_text(), keys, value))


@with_and_without_record
def test_what_the_first_release_wrote_is_taken_out(setup, home, record):
    file = first_setup.install("fresh", home, record=record)
    written = file.read_bytes()
    assert setup(typed="n\nn\n").exit_code == 1
    assert file.read_bytes() == written

    assert "Kept" not in setup("--yes").output

    assert file.read_text() == '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'
    assert [backup.read_bytes() for backup in (paths.home() / "backups").iterdir()] == [written]
    assert "Nothing to change" in setup("--yes").output


@with_and_without_record
def test_the_users_own_entries_and_the_accepted_servers_stay(setup, home, record):
    file = first_setup.install("own", home, record=record)
    before = jsonc.read(first_setup.FIXTURES / "own" / "before.jsonc").value

    said = setup("--yes").output

    config = jsonc.read(file).value
    assert list(config) == list(before)
    assert config["agent"] == before["agent"]
    assert list(config["mcp"]) == ["notes", "context7", "exa", "grep_app"]
    # Only the record shows that this provider was the REEVE plugin's.
    assert ("reeve" in config["provider"], "hides the one" in said) == (not record, not record)


@pytest.mark.parametrize("is_migrated", [False, True])
@pytest.mark.parametrize("name", ["fresh", "own"])
def test_undo_restores_what_the_first_release_changed(setup, home, name, is_migrated):
    first_setup.install(name, home)
    before = (first_setup.FIXTURES / "own" / "before.jsonc").read_text().encode()
    if is_migrated:
        assert setup("--yes", "--with-servers").exit_code == 0

    assert setup("--undo").output == "Reeve's changes are undone.\n"

    assert files() == ({"opencode.jsonc": before} if name == "own" else {})
    assert not (paths.home() / "setup.json").exists()


def test_undo_needs_no_record_for_the_first_releases_entries(setup, home):
    file = first_setup.install("fresh", home, record=False)
    edit(file, ("provider", "reeve", "options", "baseURL"), "http://127.0.0.1:9090/v1")
    edit(file, ("skills",), ["mine", r"C:\venv\opencode_reeve\crew\skills"])

    setup("--undo")

    assert jsonc.read(file).value == {"$schema": ANY, "skills": ["mine"]}


@with_and_without_record
@pytest.mark.parametrize(
    ("keys", "value"), [(("temperature",), 0), (("permission", "web_*"), "deny")]
)
def test_edited_agent_stays_and_its_tier_is_pointed_out(setup, home, record, keys, value):
    file = first_setup.install("fresh", home, record=record)
    edit(file, ("agent", "critic", *keys), value)
    critic = jsonc.read(file).value["agent"]["critic"]

    said = setup("--yes").output

    assert jsonc.read(file).value == {"$schema": ANY, "agent": {"critic": critic}}
    assert f"Kept, because you edited it: {file} agent.critic" in said
    assert f"agent.critic.model in {file} is reeve/pro, which exists only under `reeve run`" in said


@with_and_without_record
def test_edited_provider_stays_with_what_keeps_it_from_being_the_default(setup, home, record):
    file = first_setup.install("fresh", home, record=record)
    edit(file, ("provider", "reeve", "models", "mine"), {})

    assert "hides the one that `reeve run` adds" in setup("--yes").output

    assert list(jsonc.read(file).value["provider"]) == ["reeve", "deepseek", "opencode"]


@with_and_without_record
def test_agent_stays_if_the_users_settings_name_it(setup, home, record):
    file = first_setup.install("fresh", home, record=record)
    edit(file, ("command", "plan"), {"template": "Plan it.", "agent": "planner"})
    file.with_name("config.json").write_text('{"default_agent": "foreman"}')

    assert "Kept, because default_agent uses it" in setup("--yes").output

    assert list(jsonc.read(file).value["agent"]) == ["foreman", "planner"]


def test_predecessors_provider_comes_back_beside_later_edits(setup):
    (file := paths.opencode_config_dir() / "opencode.jsonc").write_bytes(OWN.encode())
    setup("--yes")
    edit(file, ("theme",), "dark")

    setup("--undo")

    assert jsonc.read(file).value == jsonc.parse(OWN, file).value | {"theme": "dark"}


def reeve_setup(*words, **env):
    """In a process of its own, which heeds files' modes even if it is root's."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    if is_root and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, or another user than root")
    plain = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] * is_root
    own = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
    command = [*plain, *REEVE, "setup", *words]
    done = subprocess.run(command, env=own | env, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def move_to_store(file, store, folder_mode=0o555, file_mode=0o444):
    """As Nix's home-manager keeps it."""
    store.mkdir()
    file.rename(store / file.name).chmod(file_mode)
    file.symlink_to(store / file.name)
    store.chmod(folder_mode)


needs_modes = pytest.mark.skipif(os.name == "nt", reason="needs links and folders' modes")


@needs_modes
@pytest.mark.parametrize("modes", [(0o555, 0o644), (0o755, 0o444)], ids=["folder", "file"])
def test_read_only_config_is_named_and_not_recorded(setup, tmp_path, modes):
    (file := paths.opencode_config_dir() / "opencode.json").write_text("{}")
    move_to_store(file, tmp_path / "store", *modes)

    status, said = reeve_setup("--yes", "--with-servers")

    assert status == 1
    assert f"{file}, a link to {file.resolve()}, cannot be written" in said
    assert 'add mcp.exa {"type": "remote", "url": "https://mcp.exa.ai/mcp"}' in said
    assert "opencode.json" not in (paths.home() / "setup.json").read_text()
    assert paths.fallback_file().exists()
    assert reeve_setup("--undo") == (0, "Reeve's changes are undone.\n")
    assert files() == {"opencode.json": b"{}"}


@needs_modes
def test_undo_succeeds_where_the_first_release_recorded_what_it_could_not_write(home, tmp_path):
    file = first_setup.install("own", home)
    shutil.copy(first_setup.FIXTURES / "own" / "before.jsonc", file)
    move_to_store(file, tmp_path / "store")

    assert reeve_setup("--undo") == (0, "Nothing to undo.\n")

    assert list(paths.home().iterdir()) == []


@needs_modes
def test_undo_that_cannot_write_can_be_run_again(setup, home, tmp_path):
    file = first_setup.install("own", home)
    move_to_store(file, tmp_path / "store", folder_mode=0o755)

    result = setup("--undo")
    assert (result.exit_code, "remove agent.raven" in result.output) == (1, True)
    file.chmod(0o644)

    assert setup("--undo").exit_code == 0
    assert file.read_text() == (first_setup.FIXTURES / "own" / "before.jsonc").read_text()
    assert file.is_symlink()


@needs_modes
def test_change_that_cannot_be_recorded_is_not_made(setup):
    paths.home().mkdir(mode=0o555)

    status, said = reeve_setup("--yes")

    assert (status, "setup.json cannot be written" in said, files()) == (1, True, {})


def test_catalog_is_fetched_through_a_companys_proxy_with_its_lax_ca(setup, tmp_path):
    ca, server = certificates.make(tmp_path, critical=False)
    company = Provider(server)
    company.script(None, json_response(catalog.write(tmp_path).read_bytes()))

    status, said = reeve_setup(
        "--yes",
        REEVE_CATALOG="https://catalog.example.test/api.json",
        HTTPS_PROXY=f"http://127.0.0.1:{company.proxy_port}",
        NODE_EXTRA_CA_CERTS=str(ca),
        SSL_CERT_FILE=str(ca),
    )

    assert (status, "anthropic at api.anthropic.com" in said) == (0, True), said
    assert [seen.host for seen in company.seen] == ["catalog.example.test"]


def test_catalog_that_cannot_be_fetched_is_not_blamed_on_a_login(setup, provider):
    provider.script(None, error(503))

    _, said = reeve_setup("--yes", REEVE_CATALOG=f"{provider.url}/api.json")

    assert "cannot be fetched from 127.0.0.1: HTTP 503" in said
    assert "login" not in said
