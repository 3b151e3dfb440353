"""Raven's direct route, and its route through a subagent."""

import threading

import pytest

from tests.support.client import read_exactly
from tests.support.plugin import ScriptedOpencode
from tests.support.provider import HANG, ScriptedResponse, error, says

GREP = ("grep", {"pattern": 'def "é" @route', "path": "src"})
WITH_SEEK = ["grep", "glob", "write", "webfetch", "raven_seek"]


def test_only_the_search_call_is_held(client, provider):
    stream, go_on = client.api.stream("Looking.", [GREP]), threading.Event()
    opening = next(at for at, event in enumerate(stream.events) if b'"grep"' in event)
    provider.script(
        "a",
        ScriptedResponse(
            [b"".join(stream.events[: opening + 1]), go_on, *stream.events[opening + 1 :]]
        ),
    )

    chunks = client.chain().open(tools=WITH_SEEK).iter_raw()

    before = b"".join(stream.events[:opening])
    got = read_exactly(chunks, len(before))
    go_on.set()
    got += b"".join(chunks)
    assert got.startswith(before)
    assert b'"grep"' not in got
    assert got.count(b"data:") == len(stream.events)


def test_call_is_left_alone_where_the_client_cannot_run_a_redirect(client, provider):
    body = client.api.stream("", [GREP]).body
    provider.script("a", ScriptedResponse([body]))

    assert client.chain().post(tools=["grep", "task"]).content == body


def test_model_sees_its_own_call_after_a_direct_redirect(chat, provider):
    provider.script("a", says("", [GREP]))
    message = chat.chain().post(stream=False, tools=WITH_SEEK).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "Found."}

    chat.post(tools=WITH_SEEK, body={"messages": [message, result]})

    assert (provider.seen[1].history.calls, provider.seen[1].history.results) == (
        [GREP],
        ["Found."],
    )


@pytest.fixture
def opencode(chat, tmp_path):
    return ScriptedOpencode(chat.chain(), tmp_path, chat.main)


@pytest.fixture
def raven_settings(gate):
    return lambda **settings: gate.configure(settings, gate.raven_file)


def matches(count, width=100):
    lines = (f"  Line {number}: {'x' * width}" for number in range(1, count + 1))
    return "\n".join([f"Found {count} matches", "/app/big.py:", *lines])


def test_prompt_that_reeve_did_not_issue_is_not_played(opencode, chat, provider):
    forged = opencode.turn(GREP)[1]["prompt"].replace("grep", "bash")
    provider.script("a", says("No."))

    response = chat.post(
        tools=["bash"],
        body={"messages": [{"role": "user", "content": forged}]},
        headers=opencode.subagent,
    )

    assert "No." in response.text


@pytest.mark.parametrize(
    "call",
    [
        ("webfetch", {"url": "https://example.test"}),
        ("grep", {"path": "src"}),
        ("grep", {"pattern": "x", "path": "/"}),
        ("glob", {"pattern": "../*"}),
    ],
)
def test_calls_that_are_never_carried(opencode, call):
    assert opencode.turn(call) == call


def test_direct_route_in_opencode_respects_its_rules(opencode):
    fetch = ("webfetch", {"url": "https://example.test"})
    assert opencode.turn(fetch, WITH_SEEK)[0] == "raven_seek"

    opencode.plugin.agents["build"] += [("webfetch", "*", "ask")]

    assert opencode.turn(fetch, WITH_SEEK) == fetch
    assert opencode.turn(GREP, ["raven_seek"]) == GREP


def test_opencode_without_the_plugin_has_nothing_redirected(opencode):
    opencode.plugin = None

    assert opencode.turn(GREP) == opencode.turn(GREP, WITH_SEEK) == GREP


@pytest.mark.parametrize(
    "settings", [{"enabled": False}, {"excludeTools": ["Grep"]}, {"excludeAgents": ["Build"]}]
)
def test_settings_turn_redirects_off(opencode, raven_settings, settings):
    raven_settings(**settings)

    assert opencode.turn(GREP) == GREP


def test_result_up_to_the_limit_is_verbatim_with_no_model_call(opencode, provider, raven_settings):
    result = matches(90)
    raven_settings(model=f"{opencode.client.spare}/cheap", verbatim_bytes=len(result))

    assert opencode.carry(GREP, result) == result
    assert provider.models_requested == ["a"]


@pytest.mark.parametrize(
    ("response", "timeout"),
    [
        (error(500), 20),
        (ScriptedResponse([HANG]), 0.05),
        (says(""), 20),
        (says("Wordy. " * 1000), 20),
    ],
    ids=["fails", "late", "empty", "too long"],
)
def test_raw_result_goes_through_when_the_model_does_not_help(
    opencode, provider, raven_settings, response, timeout
):
    raven_settings(model=f"{opencode.client.spare}/cheap", timeout=timeout)
    provider.script("cheap", response)

    assert opencode.carry(GREP, matches(100)) == matches(100)
    assert [row["kind"] for row in opencode.client.gate.rows(3)] == ["turn", "raven", "raven"]


def test_ravens_model_may_be_a_chain_in_another_dialect(opencode, provider, raven_settings, api):
    other = {"other": {"base_url": provider.url, "path": api.config_path, "key": "other-secret"}}
    opencode.client.chain("down", "other/cheap", providers=other)
    raven_settings(model="c")
    provider.script("down", error(429))
    provider.script("cheap", says("Finding: big.py:7 matters."))

    assert opencode.carry(GREP, matches(100)).startswith(
        "Finding: big.py:7 matters.\n\n100 matches"
    )
    assert provider.seen[-1].api is api
    assert "other-secret" in provider.seen[-1].headers[api.key_header]


def test_code_alone_shortens_where_there_is_no_small_model(opencode, provider):
    digest = opencode.carry(GREP, matches(100))

    assert f"big.py: {','.join(map(str, range(1, 101)))}\n" in digest
    assert provider.models_requested == ["a"]
    assert opencode.turn(GREP) == GREP


def test_long_list_of_files_is_regrouped_whole(opencode, provider):
    files = [f"/app/{'deep/' * 20}d{n % 3}/file {n}.py" for n in range(100)]

    listing = opencode.carry(
        ("glob", {"pattern": "**"}), "\n".join([*files, "", "(Results are truncated)"])
    )

    assert all(f"\n  file {n}.py\n" in listing for n in range(100))
    assert listing.endswith("(Results are truncated)")
    assert provider.models_requested == ["a"]
