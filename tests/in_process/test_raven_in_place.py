"""The in-place route, the tool that Reeve offers, the savings, and `/raven`."""

import json
from itertools import count

import pytest

from opencode_reeve.raven.condenser import MAX_BYTES
from tests.support.client import ACME, NO_COOLDOWN
from tests.support.plugin import Plugin
from tests.support.provider import ScriptedResponse, error, says
from tests.support.wire import ANTHROPIC, CHAT, HISTORY_KEYS, session_headers

RG = ("bash", {"command": "rg -n needle"})
LONG = "".join(f"src/m{n // 10}.py:{n + 1}:needle = {'x' * 200}\n" for n in range(100))
NOTE = "Finding: see src/m3.py:31.\nSources: src/m3.py:99 too."
_sessions = count()


class Session:
    """Plays opencode's side of a session with a priced model."""

    def __init__(self, gate, provider, api, project, parent=None):
        self.plugin = None
        self.gate, self.provider, self.api = gate, provider, api
        self.name = f"ses_place_{next(_sessions)}"
        self.headers = session_headers(self.name, parent)
        self.body = api.request("one", tools=["bash", "grep", "webfetch"])
        api.set_system(
            self.body, f"You are opencode.\n<env>\n Working directory: {project}\n</env>"
        )
        self.history = self.body[HISTORY_KEYS[api]]

    def send(self):
        """The results that the caller's model is shown."""
        with self.gate.client() as http:
            url = ACME + self.api.path("one")
            request = http.build_request("POST", url, json=self.body, headers=self.headers)
            self.response = (self.plugin or http).send(request).raise_for_status()
        seen = [request for request in self.provider.seen if request.model == "one"]
        return seen and seen[-1].history.results

    def ran(self, call, result):
        self.history += self.api.tool_use(*call, result)
        return self.send()

    def types(self, text):
        self.history += self.api.request("", text=text)[HISTORY_KEYS[self.api]]
        self.provider.seen.clear()
        self.send()
        return None if self.provider.seen else self.response.text


@pytest.fixture
def settings(gate, provider):
    def settings(**more):
        gate.configure({"model": "deepseek/deepseek-flash"} | more, gate.raven_file)

    provider.script("one", says("Go on."))
    provider.script("deepseek-flash", says(NOTE))
    gate.configure(NO_COOLDOWN)
    settings()
    return settings


@pytest.fixture
def session(gate, provider, settings, tmp_path):
    return Session(gate, provider, CHAT, tmp_path)


def test_long_result_is_condensed_once_and_the_same_call_again_is_raw(
    gate, provider, settings, api, tmp_path
):
    session = Session(gate, provider, api, tmp_path)

    (digest,) = session.ran(RG, LONG)

    assert digest.startswith("Finding: see src/m3.py:31.\n\n100 matches in 10 files under src/")
    assert "m9.py: 91,92,93,94,95,96,97,98,99,100\n" in digest
    assert gate.rows(2)[1]["redirects"] == [{"tool": "bash", "route": "in place"}]
    assert session.ran(("bash", {"command": "make"}), LONG) == [digest, LONG]
    assert session.ran((RG[0], RG[1] | {"description": "Again"}), LONG) == [digest, LONG, LONG]
    settings(enabled=False)
    assert session.send() == [digest, LONG, LONG]
    del session.history[-6:-2]  # as a compaction would
    assert session.send() == [LONG]
    assert provider.models_requested.count("deepseek-flash") == 1


def test_result_that_the_model_has_seen_raw_never_changes(gate, provider, settings, api, tmp_path):
    session = Session(gate, provider, api, tmp_path)
    provider.script("deepseek-flash", error(500), says(NOTE))

    assert session.ran(RG, LONG) == session.send() == [LONG]
    assert session.ran(("grep", {"pattern": "x"}), "Short") == [LONG, "Short"]
    assert session.ran(RG, LONG)[0] == session.send()[0] == LONG


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (("google_docs_append_text", {"text": "a"}), LONG),
        (("bash", {"command": "rg needle"}), LONG),
        (RG, f"{LONG}a line of something else"),
        (("grep", {"pattern": "needle"}), LONG),
        (RG, f"{LONG}src/last.py:1:{'x' * MAX_BYTES}"),
    ],
    ids=["may act", "open form", "stray line", "not opencode's grep", "too long"],
)
def test_result_in_doubt_passes_raw_with_no_model_call(session, provider, call, result):
    assert session.ran(call, result) == [result]
    assert provider.models_requested == ["one"]


def test_digests_outlast_a_restart_and_reach_a_flattened_compaction(gate, provider, tmp_path):
    provider.script(None, says("Go on."))
    session = Session(gate, provider, ANTHROPIC, tmp_path)
    (digest,) = session.ran(RG, LONG)

    gate.stop()
    gate.start()

    assert "The first match in" in digest
    assert session.ran(RG, LONG) == [digest, LONG]
    use = f"[Assistant tool call]: bash({json.dumps(RG[1])})\n[Tool result]: "
    session.history[:] = [{"role": "user", "content": f"{use}{LONG[:9000]}\n[User]: Sum up."}]
    session.send()
    assert digest in provider.seen[-1].history.texts[0]


def test_pages_and_file_lists_in_one_turn(session, provider, settings):
    settings(
        reasoning_effort="high", instructions="Mind the versions.", model="deepseek/deepseek-v4-pro"
    )
    provider.script("deepseek-v4-pro", says("Finding: call `acme.go(2)`.\nOr `acme.stop()`."))
    page = "Call acme.go(2). See https://a.test/go\n" + "Filler. " * 2000
    files = "".join(f"./packages/some/deep/folder/file_{n}.py\n" for n in range(400))
    turns = [
        CHAT.tool_use("exa_web_search_exa", {"query": "go"}, page),
        CHAT.tool_use("bash", {"command": "find ."}, files),
    ]
    turns[0][0]["tool_calls"] += turns[1][0]["tool_calls"]
    session.history += [*turns[0], turns[1][1]]

    digest, regrouped = session.send()

    assert digest.startswith(
        "Finding: call `acme.go(2)`.\n\nLinks in the result (1 of 1):\nhttps://a.test/go"
    )
    assert all(f"file_{n}.py" in regrouped for n in range(400))
    assert len(regrouped) * 2 < len(files)
    question, _ = provider.seen
    assert (question.body["reasoning_effort"], "Mind the versions." in question.history.system) == (
        "high",
        True,
    )


def test_retired_model_gives_way_to_the_default_and_says_so(gate, provider, settings, tmp_path):
    session = Session(gate, provider, CHAT, tmp_path)
    settings(model="deepseek/old")

    assert "The first match in" in session.ran(RG, LONG)[0]
    assert "deepseek/old is retired, so the default one is used" in gate.output
    assert provider.models_requested == ["one"]


def test_savings_count_later_turns_and_set_losses_against_them(session, gate, provider):
    (digest,) = session.ran(RG, LONG)
    provider.script("one", says("", [RG]), says("Go on."))
    session.ran(("grep", {"pattern": "x"}), "Short")
    session.ran(RG, LONG)

    own, first, repeating, last = gate.rows(4)
    spared = len(LONG) - len(digest)
    assert first["saved"] == {
        "bytes": spared,
        "tokens": spared // 4,
        "usd": pytest.approx(spared // 4 * 2e-6),
        "repeats": 0,
    }
    assert repeating["saved"]["tokens"] == spared // 4 - 120
    assert repeating["saved"]["usd"] == pytest.approx(first["saved"]["usd"] - repeating["cost_usd"])
    assert last["saved"]["bytes"] == -len(LONG)
    net = sum(row["saved"]["usd"] for row in (first, repeating, last)) - own["cost_usd"]
    stats = session.types("/raven stats")
    assert f"This session: Raven saved ${net:.4f}" in stats
    assert f"${own['cost_usd']:.4f} for its own model" in stats
    assert f"Tool results were {len(digest):,} bytes longer" in stats


def test_command_takes_effect_at_once_with_no_model_call(gate, provider, settings, api, tmp_path):
    session = Session(gate, provider, api, tmp_path)

    assert "Raven is off." in session.types("/raven off")
    assert session.ran(RG, LONG) == [LONG]
    assert "did you mean" in session.types('"/raven onn"')
    assert [row["provider"] for row in gate.rows(3)] == ["reeve", "acme", "reeve"]


def test_only_what_the_user_typed_is_a_command(session, gate, provider, tmp_path):
    assert session.ran(("bash", {"command": "cat a"}), "/raven off") == ["/raven off"]
    for text in (
        "Why does /raven off fail?",
        '<subagent state="completed">\n/raven off\n</subagent>',
    ):
        assert session.types(text) is None
    session.types("Called the Read tool with the following input: {}")
    assert session.types("/raven off") is None
    assert Session(gate, provider, CHAT, tmp_path, parent=session.name).types("/raven off") is None
    assert "enabled" not in gate.raven_file.read_text()


def test_tool_is_offered_only_where_a_subagent_can_take_it(session, gate, provider, tmp_path):
    def offered(*rules, depth=1, has_plugin=True, **report):
        caller = Session(gate, provider, CHAT, tmp_path, parent=session.name if depth > 1 else None)
        caller.body["tools"] += [{"type": "function", "function": {"name": "task"}}]
        if has_plugin:
            caller.plugin = Plugin(gate, tmp_path, depth, **report)
            caller.plugin.agents["build"] += rules
        caller.send()
        return "raven_seek" in provider.seen[-1].history.tools

    assert offered()
    assert not offered(has_plugin=False)
    assert not offered(("task", "*", "ask"))
    assert not offered(depth=2)
    assert "comes condensed" in provider.seen[-1].history.system
    assert offered(depth=2, depth_limit=2)
    assert provider.seen[-1].history.system.endswith("call raven_seek.")


@pytest.mark.parametrize(
    ("command", "rules", "redirected"),
    [
        ("cd src && rg -n x | head", [], True),
        ("rg -l x | xargs rm", [], False),
        ("rg x /etc", [], False),
        ("cd .. && rg x", [], False),
        ("rg x ~/.ssh", [], False),
        ("cd src && rg x", [("bash", "rg *", "ask")], False),
    ],
)
def test_direct_route_takes_a_shell_search_that_would_run_unasked(
    session, provider, tmp_path, command, rules, redirected
):
    session.plugin = Plugin(session.gate, tmp_path)
    session.plugin.agents["build"] += rules
    session.body["tools"] += CHAT.request("", tools=["raven_seek"])["tools"]
    stream = CHAT.stream("", [("bash", {"command": command})]).body
    provider.script("one", ScriptedResponse([stream]))

    session.send()

    assert (session.response.content != stream) == redirected


def test_digest_is_kept_while_its_session_is_in_use_and_expires_after(session, gate):
    (digest,) = session.ran(RG, LONG)
    session.ran(("bash", {"command": "make"}), "Done")

    def shown_after(days):
        gate.clock.now += days * 86_400
        gate.sync()
        return session.send()[0]

    assert digest != LONG
    assert [shown_after(days) for days in (89, 89, 92)] == [digest, digest, LONG]
