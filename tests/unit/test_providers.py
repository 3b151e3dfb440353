import json
import sqlite3
from contextlib import closing
from dataclasses import astuple

import pytest

from opencode_reeve.config.fallback import ProviderEntry
from opencode_reeve.opencode.accounts import Account, read_accounts
from opencode_reeve.providers.catalog import Catalog
from opencode_reeve.providers.credentials import client_credential
from opencode_reeve.providers.registry import Registry
from opencode_reeve.providers.small_models import small_model
from opencode_reeve.providers.tier_models import default_tier_models
from tests.support import catalog, recordings


def registry(accounts=None, **entries):
    return Registry(Catalog(), accounts or {}, {k: ProviderEntry(**v) for k, v in entries.items()})


@pytest.mark.parametrize(
    ("entry", "url"),
    [
        ({"base_url": "https://h"}, "https://h/v1/chat/completions"),
        ({"base_url": "https://h/v1/"}, "https://h/v1/chat/completions"),
        ({"base_url": "https://h/api/v4"}, "https://h/api/v4/chat/completions"),
        ({"base_url": "https://h/x/chat/completions"}, "https://h/x/chat/completions"),
        ({"base_url": "https://h/v1", "path": "/v1/messages"}, "https://h/v1/messages"),
        ({"base_url": "https://h/v1beta/openai/"}, "https://h/v1beta/openai/chat/completions"),
        ({"base_url": "https://h/api/v4", "path": "/api/v4/messages"}, "https://h/api/v4/messages"),
        ({"base_url": "https://h/v1", "path": "responses"}, "https://h/v1/responses"),
        (
            {"base_url": "https://h", "path": "/v1beta/models/{model}:generateContent"},
            "https://h/v1beta/models/m:streamGenerateContent?alt=sse",
        ),
    ],
)
def test_address_as_people_type_it(entry, url):
    provider = registry(box=entry).providers["box"]

    assert provider.dialects[0].url(provider.base_url, "m") == url


@pytest.mark.parametrize(
    ("url", "called", "provider"),
    [
        ("https://api.deepseek.com/v1/chat/completions", None, "deepseek"),
        ("https://chatgpt.com/backend-api/codex/responses", None, "openai"),
        ("https://opencode.ai/zen/v1/messages", None, "opencode"),
        ("https://opencode.ai/inference/go/openai/v1/chat/completions", None, "opencode-go"),
        ("https://api.business.githubcopilot.com/responses", None, "github-copilot"),
        ("https://api.anthropic.com/v1/messages", "work", "work"),
        ("https://api.anthropic.com/v1/messages", "openai", "anthropic"),
        ("http://10.0.0.1:81/v1/chat/completions", None, "10.0.0.1:81"),
        ("http://10.0.0.1:81/v1/chat/completions", "lab", "lab"),
    ],
)
def test_provider_is_known_by_its_address(url, called, provider):
    accounts = {"work": Account("https://api.anthropic.com/v1")}

    assert registry(accounts).identify(url, called) == provider


def test_keys_come_from_opencodes_config_and_both_stores(home, monkeypatch):
    config, data = home / ".config" / "opencode", home / ".local" / "share" / "opencode"
    config.mkdir(parents=True)
    data.mkdir(parents=True)
    monkeypatch.setenv("MINE", "from-config")
    monkeypatch.setenv("XAI_API_KEY", "from-env")
    (config / "opencode.jsonc").write_text(
        '{"provider": {"groq": {"options": {"apiKey": "{env:MINE}"}}},}'
    )
    stored = {
        "mistral": {"type": "api", "key": "from-v1"},
        "anthropic": {"type": "oauth", "access": "t"},
    }
    (data / "auth.json").write_text(json.dumps(stored))
    with closing(sqlite3.connect(data / "opencode.db")) as db, db:
        db.execute("CREATE TABLE credential (integration_id, value, active)")
        rows = [('{"type": "key", "key": "from-v2"}', 1), ('{"type": "key", "key": "old"}', 0)]
        db.executemany("INSERT INTO credential VALUES ('zai', ?, ?)", rows)
    known = registry(read_accounts()[0])

    found = [known.keys(name).usable[0] for name in ("groq", "mistral", "zai", "xai")]

    assert [key.secret for key in found] == ["from-config", "from-v1", "from-v2", "from-env"]
    assert [key.name for key in found] == [
        "opencode:groq",
        "auth:mistral",
        "auth:zai",
        "env.XAI_API_KEY",
    ]
    assert "from-" not in repr(found)
    assert known.keys("anthropic").usable == []
    assert "ANTHROPIC_API_KEY" in known.keys("anthropic").problems[0]


def test_key_for_one_host_is_not_sent_to_another():
    accounts = {"corp": Account("https://corp.example/v1", config_key="corp-secret")}
    known = registry(accounts, corp={"base_url": "https://elsewhere.example"})

    assert [key.secret for key in known.keys("corp").usable] == [None]


def test_odd_catalog_entry_is_skipped():
    entries = {"odd": 7, "p": {"models": {"odd": {"cost": "free"}, "m": {"family": "f"}}}}
    read = Catalog(json.dumps(entries).encode())

    assert (list(read.listings), read.model("p", "odd"), read.model("p", "m").family) == (
        ["p"],
        None,
        "f",
    )


@recordings.needs_recordings
def test_real_catalog_is_read_whole_and_gives_small_models():
    known = Registry(Catalog((recordings.FOLDER / "models-dev.json").read_bytes()), {}, {})

    assert all(
        known.model(name, model)
        for name in known.catalog.listings
        for model in known.catalog.model_names(name)
    )
    assert small_model(known, "anthropic", "claude-opus-5") == "claude-haiku-4-5"
    assert small_model(known, "deepseek", "deepseek-v4-pro") == "deepseek-flash"
    assert small_model(known, "deepseek", "deepseek-flash") is None
    assert "anthropic/claude-haiku" in small_model(
        known, "openrouter", "anthropic/claude-sonnet-4.5"
    )


@recordings.needs_recordings
def test_real_catalog_gives_each_tier_a_model(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    known = Registry(Catalog((recordings.FOLDER / "models-dev.json").read_bytes()), {}, {})

    (found,) = default_tier_models(known)

    assert [ref.split("-")[1] for ref in astuple(found)] == ["opus", "sonnet", "haiku", "sonnet"]


def test_token_set_for_another_purpose_adds_no_provider_to_the_tiers(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "t")
    entry = {"api": "https://h/v1", "env": ["GITHUB_TOKEN"], "models": {"m": catalog.model()}}

    assert default_tier_models(Registry(Catalog(json.dumps({"hub": entry}).encode()), {}, {})) == []


def test_named_logins_rotate_and_a_missing_one_gets_the_nearest_name():
    accounts = {"acme": Account(stored_key="one"), "acme-2": Account(stored_key="two")}

    keys = registry(accounts, acme={"auth": ["acme-2", "acme", "acme-22"]}).keys("acme")

    assert [(key.name, key.secret) for key in keys.usable] == [
        ("auth:acme-2", "two"),
        ("auth:acme", "one"),
    ]
    assert keys.problems[0].endswith('did you mean "acme-2"?')


def test_token_of_a_provider_that_the_user_signed_in_to_is_a_login():
    def is_login(secret):
        headers = {"authorization": f"Bearer {secret}"}
        return client_credential("https://api.x.ai/v1", headers, Account(has_login=True)).is_login

    assert [is_login("eyJhbGci"), is_login("xai-key")] == [True, False]
