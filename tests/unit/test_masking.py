"""Which values count as credentials, and how they are kept from other hosts."""

import base64
import json
import random
import uuid

import pytest
from hypothesis import given, strategies as st
from multidict import CIMultiDict

from opencode_reeve.config.fallback import FallbackSettings, ProviderEntry
from opencode_reeve.dialects import ANTHROPIC, CHAT
from opencode_reeve.exchange.masking import MARK, mask, masked
from opencode_reeve.fallback.chains import Chains
from opencode_reeve.fallback.targets import Target
from opencode_reeve.opencode.accounts import Account
from opencode_reeve.providers.catalog import Catalog
from opencode_reeve.providers.credentials import NO_CREDENTIAL, looks_secret, masked_url
from opencode_reeve.providers.registry import Registry
from opencode_reeve.transport.messages import HttpRequest

SECRET = "q7Zk2Xw9Lp4Rt8Vb"
OTHER = Target("other", "m", CHAT, "https://other.test/v1", NO_CREDENTIAL)


def received(text, target=OTHER, *, headers=(), accounts=None, entries=None, env=None, tier=False):
    registry = Registry(Catalog(), accounts or {}, entries or {}, env or {})
    url = "https://api.deepseek.com/chat/completions"
    sent = HttpRequest(url, CIMultiDict(headers), json.dumps({"text": text}).encode())
    chains = Chains(FallbackSettings(), registry)
    asked = chains.tier("pro", CHAT) if tier else chains.requested(sent, CHAT, "m", None)
    return json.loads(masked(sent, target, asked, sent, registry).body)["text"]


def account(**fields):
    made = Account()
    vars(made).update(fields)
    return {"acme": made}


@pytest.mark.parametrize(
    "known",
    [
        {"headers": {"authorization": f"Bearer {SECRET}"}},
        {"headers": {"x-api-key": SECRET}, "tier": True},
        {"headers": {"Helicone-Auth": f"Bearer {SECRET}"}},
        {"entries": {"acme": ProviderEntry(key=["first", SECRET])}},
        {"entries": {"acme": ProviderEntry(key="env.WORK")}, "env": {"WORK": SECRET}},
        {"accounts": account(config_key="first", stored_key=SECRET)},
        {"accounts": account(headers={"x-any-name": f"Bearer {SECRET}"})},
        {"accounts": account(login_tokens=[SECRET])},
        {"env": {"AWS_SECRET_ACCESS_KEY": SECRET}},
        {"env": {"AWS_BEARER_TOKEN_BEDROCK": f"{SECRET}\n"}},
        {"env": {"PGPASSWORD": SECRET}},
        {"env": {"npm_config__authToken": SECRET}},
        {"env": {"https_proxy": f"http://ann:{SECRET}@proxy.test:3128"}},
        {"env": {"HTTP_PROXY": f"ann:{SECRET}@proxy.test:3128"}},
        {"env": {"REMOTE": f"https://{SECRET}@git.test/repo"}},
    ],
    ids=str,
)
def test_credential_is_masked_wherever_reeve_knows_it_from(known):
    assert received(f"a={SECRET}\nb={SECRET}.", **known) == f"a={MARK}\nb={MARK}."


def test_password_of_a_url_is_masked_in_both_its_forms():
    env = {"DATABASE_URL": f"postgres://app:{SECRET}%40x@db.test/app"}

    assert received(f"{SECRET}%40x {SECRET}@x", env=env) == f"{MARK} {MARK}"


def test_other_values_and_the_asked_host_are_left_alone():
    same_host = Target("deepseek", "other", CHAT, "https://api.deepseek.com/v1", NO_CREDENTIAL)
    env = {"COMMIT": SECRET, "KEYBOARD": SECRET, "STRIPE_PUBLIC_KEY": SECRET, "TOKEN_URL": SECRET}

    assert received(SECRET, env=env, headers={"x-session-affinity": SECRET}) == SECRET
    assert received(SECRET, same_host, env={"GH_TOKEN": SECRET}) == SECRET


@pytest.mark.parametrize(
    "value",
    [
        *("", "none", "ollama", "not-needed", "sk-1234", "sk-no-key-required", "lm-studio"),
        *("YOUR_API_KEY_HERE", "<your key here>", "${OPENAI_API_KEY}", "{env:ACME_KEY}"),
        *("mysecretpassword", "password123", "dummyApiKeyValue", "sk-ant-api03-" + "x" * 40),
        *("/home/ann/.ssh/id_ed25519", "/tmp/ssh-X3fa9Qz/agent.41", r"C:\Users\a1b2\key.pem"),
    ],
)
def test_word_path_or_placeholder_is_never_masked(value):
    assert received(f"key = '{value}'", env={"ACME_API_KEY": value}) == f"key = '{value}'"


def test_generated_keys_of_the_usual_forms_look_secret():
    dice = random.Random(1)
    for _ in range(2000):
        noise = dice.randbytes(30)
        forms = (
            noise.hex()[:32],
            str(uuid.UUID(bytes=noise[:16])),
            base64.b64encode(noise).decode(),
        )
        assert all(map(looks_secret, forms)), forms


def as_dotnet_writes(text):
    units = text.encode("utf-16-be").hex(" ", 2).upper().split()
    plain = {f"{ord(it):04X}": it for it in map(chr, range(128)) if it.isalnum() or it in "_.-"}
    return '"' + "".join(plain.get(it, f"\\u{it}") for it in units) + '"'


SPELLERS = [
    json.dumps,
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: json.dumps(text).replace("/", "\\/"),
    as_dotnet_writes,
]
odd_text = st.text('/+="\\\n<é😀a', max_size=4)


@given(odd_text, odd_text, st.lists(st.sampled_from(SPELLERS), min_size=1, max_size=3))
def test_each_spelling_is_masked_at_each_depth_of_json(start, middle, spellers):
    secret = f"{start}{SECRET}{middle}0"
    text = f"before {secret} after"
    for spell in spellers:
        text = spell(text)

    text = mask(text.encode(), [secret], CHAT)

    for _ in spellers:
        text = json.loads(text)
    assert text == f"before {MARK} after"


def test_secret_that_holds_another_is_masked_whole():
    body = json.dumps([f"{SECRET}-9x8y"]).encode()

    assert json.loads(mask(body, [SECRET, f"{SECRET}-9x8y"], CHAT)) == [MARK]


def test_signed_reasoning_and_media_stay_valid():
    thinking = {"type": "thinking", "thinking": f"I saw {SECRET}", "signature": "c2ln"}
    image = {"source": {"data": base64.b64encode(SECRET.encode() * 99).decode()}}
    body = json.dumps([thinking, image, thinking | {"signature": ""}]).encode()

    signed, media, unsigned = json.loads(mask(body, [SECRET], ANTHROPIC))

    assert (signed, media, unsigned["thinking"]) == (thinking, image, f"I saw {MARK}")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("/a?alt=sse&sig=x1&x2&eDM=", "/a?alt=sse&sig=REDACTED&REDACTED&REDACTED"),
        ("https://ann:x1@h/a@b#token=x2", "https://REDACTED@h/a@b#token=REDACTED"),
        ("/a&b/@scope/c", "/a&b/@scope/c"),
    ],
)
def test_url_is_shown_without_its_tokens(url, shown):
    assert masked_url(url) == masked_url(shown) == shown


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        (["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"], []),
        (["AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK"], ["env.AWS_BEARER_TOKEN_BEDROCK"]),
        (["AICORE_SERVICE_KEY"], []),
        (["WATSONX_AI_APIKEY", "WATSONX_AI_PROJECT_ID"], []),
        (["GOOGLE_VERTEX_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"], []),
        (["SUBMODEL_INSTAGEN_ACCESS_KEY"], ["env.SUBMODEL_INSTAGEN_ACCESS_KEY"]),
        (["SNOWFLAKE_ACCOUNT", "SNOWFLAKE_CORTEX_PAT"], ["env.SNOWFLAKE_CORTEX_PAT"]),
    ],
)
def test_only_a_bearer_key_of_the_catalogs_variables_is_sent(variables, sent):
    catalog = Catalog(json.dumps({"cloud": {"env": variables, "models": {}}}).encode())
    registry = Registry(catalog, {}, {}, dict.fromkeys(variables, SECRET))

    assert [key.name for key in registry.keys("cloud").usable] == sent
