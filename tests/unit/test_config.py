import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from opencode_reeve.app.config import ConfigReader
from opencode_reeve.config import jsonc
from opencode_reeve.config.jsonc import ConfigError
from opencode_reeve.providers.catalog import Catalog

CLEAN = '{\n"chains": {"c": ["deepseek/b"]},\n"chain_for_model": {"deepseek/*": "c"}\n}\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "fallback.jsonc"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ConfigReader(file).read(Catalog())

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("]}", ",],}"),
        "// mine\n" + CLEAN.replace(",\n", ", /* then */ // and\n"),
        CLEAN.replace('["deepseek/b"]', '{"targets": ["deepseek/b"], "//": "x"}'),
        CLEAN.replace('{"c"', '{"// why": "so", "c"').replace(
            "{\n", '{"$schema": "s", "schema": 1,'
        ),
    ],
    ids=["BOM", "CRLF", "trailing commas", "comments", "long form", "comment keys"],
)
def test_file_as_people_save_it_reads_like_a_clean_one(read, text):
    config = read(text)

    assert (config.errors, config.warnings) == ([], [])
    assert config.chains.settings.chains["c"].targets == ["deepseek/b"]


@pytest.mark.parametrize("text", ["", "  \n", "// nothing yet\n"])
def test_empty_file_sets_nothing(read, text):
    assert (read(text).errors, read(text).chains.settings.chains) == ([], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n"chains": {}\n"policy": {}}', ':3: Unexpected """'),
        ("[]", ":1: must be an object"),
        ('{"chains": {"c": [\n"a/b",\n7]}}', ":3: chains.c.1: must be a valid string"),
        ('{"chains": {\n"c": "a/b"}}', ":2: chains.c: must be"),
        ('{"policy":\n{"cooldown_seconds": -1}}', ":2: policy.cooldown_seconds: must be greater"),
        (
            '{"providers": {"p": {\n"base_url": "llm.example"}}}',
            ":2: providers.p.base_url: must start",
        ),
        ('{"providers": {"p": {"path": "/v1/ask"}}}', "providers.p.path: must end in one of"),
        ('{"providers": {"p": {"key": {"sk-secret": 1}}}}', "providers.p.key: must be a list"),
        ('{"chains": {},\n"chains": {}}', ":2: chains: is set twice, also on line 1"),
        (CLEAN.encode("utf-16"), ":1: is not UTF-8 text"),
        ("[" * 5000, "nested too deeply"),
        (" " * (2 << 20), "larger than 1 MB"),
    ],
    ids=range(12),
)
def test_broken_file_gives_its_name_line_and_cause(read, content, message):
    (error,) = read(content).errors

    assert "fallback.jsonc" in error
    assert message in error
    assert "secret" not in error


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            '{"policy": {\n"cooldown_second": 5}}',
            ':2: policy.cooldown_second: unknown key; did you mean "cooldown_seconds"?',
        ),
        ('{"chain_for_model": {"a/b": "mian"}, "chains": {"main": []}}', 'did you mean "main"?'),
        (CLEAN.replace("deepseek/b", "antropic/b"), 'did you mean "anthropic"?'),
        (CLEAN.replace("deepseek/b", "groq/b"), "set GROQ_API_KEY"),
        ('{"chains": {"c": []}}', 'until "chain_for_model"'),
        ('{"agents": {"scout": "c"}}', "these keys are ignored: agents"),
        (CLEAN.replace("deepseek/b", "gpt"), 'gpt is skipped: it must be "provider/model"'),
        (CLEAN.replace("deepseek/b", "free"), 'did you mean "@free"?'),
        (CLEAN.replace("deepseek/b", "reeve/pro"), "a chain cannot hold a tier"),
        ('{"chains": {"standard": []}, "default_chain": "standrad"}', 'did you mean "standard"?'),
        ('{"chains": {"c": []}, "chain_for_model": {"antropic/*": "c"}}', 'mean "anthropic"?'),
        ('{"providers": {"groq": {"key": ["k", "env.UNSET"]}}}', "left out: UNSET is not set"),
        ('{"chains": {"free-only": ["@free"]}}', "@free skips openrouter, which has no API key"),
    ],
)
def test_warning_names_the_fix(read, text, warning):
    config = read(text)

    assert config.errors == []
    assert [warning in text for text in config.warnings] == [True]


def test_exact_name_beats_an_earlier_glob(read):
    names = {"a/*": "glob", "a/b": "exact", "*": "rest"}
    text = json.dumps({"chains": dict.fromkeys(names.values(), ()), "chain_for_model": names})
    settings = read(text).chains.settings

    assert [settings.chain_name_for(ref) for ref in ("a/b", "a/c/d", "x/y")] == [
        "exact",
        "glob",
        "rest",
    ]


awkward = st.text('a"\\/*,:{}[] é', max_size=5)
documents = st.recursive(
    st.integers() | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward, inner, max_size=3),
    max_leaves=8,
)


def key_paths(value, keys=()):
    yield keys
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, item in inner:
        yield from key_paths(item, (*keys, key))


@given(documents)
def test_each_value_is_found_on_its_line(value):
    lines = json.dumps(value, indent=1).splitlines()
    text = "\n".join(f"/* \"[ */ {line} // {{ '" for line in lines)
    starts = [at for at, line in enumerate(lines, 1) if line.strip()[0] not in "]}"]

    assert jsonc.parse(text, Path("f")).value == value
    assert list(jsonc.lines_of_values(text)) == list(zip(key_paths(value), starts, strict=True))


@given(st.text("{}[]\":,/*\\\n a1'", max_size=20))
def test_any_text_parses_or_gets_a_config_error(text):
    try:
        document = jsonc.parse(text, Path("f"))
    except ConfigError as error:
        message = str(error)
    else:
        message = document.repeated_key() or document.where(("a",))
    assert message.startswith("f:")


def test_every_key_of_the_reeve_plugins_file_works_or_is_named_as_ignored(read):
    box = {"base_url": "https://h/v1/", "path": "/chat/completions", "key": "none", "retries": 1}
    box |= {"auth": ["box"], "lane": "passthrough", "models": ["*"], "models_fetch": True}
    policy = {"retry_on_errors": [422], "max_fallback_attempts": 6, "cooldown_seconds": 30}
    policy |= {"restore_primary_after_cooldown": False, "provider_retries": 1}
    policy |= {"session_ttl_seconds": 9, "stream_first_byte_ms": 9, "stream_idle_ms": 9}
    policy |= {"models_ttl_seconds": 300, "first_prompt_watchdog_ms": 9}
    free = {"enabled": True, "require_image": True, "max": 12, "providers": ["box"]}
    free |= {"prefer": [], "deny": [], "refresh_seconds": 1, "failure_threshold": 3}
    free |= {"failure_cooldown_seconds": 600, "cooldown_cap_seconds": 9, "context_floor": 9}
    free |= {
        "static": {"box": ["tiny"]},
        "sources": {"box": {"url": "https://h/m", "filter": "all"}},
    }
    free |= {"modality_url": "https://h", "modality_ttl_seconds": 9, "image_models": []}
    file = {"schema": 1, "providers": {"box": box}, "policy": policy, "free": free}
    file |= {"chains": {"main": {"targets": ["box/lab/big-1", "@free"]}}, "default_chain": "main"}
    file |= {"agents": {"scout": "main"}, "chain_for_model": {"reeve/standard": "main"}}

    config = read(json.dumps(file))

    (warning,) = config.warnings
    assert warning.partition("ignored: ")[2] == (
        "agents, providers.box.lane, providers.box.models, providers.box.models_fetch, "
        "policy.models_ttl_seconds, policy.first_prompt_watchdog_ms, "
        "free.modality_url, free.modality_ttl_seconds, free.image_models"
    )
    assert (config.chains.settings.free.max, config.chains.settings.free.refresh_seconds) == (8, 30)
