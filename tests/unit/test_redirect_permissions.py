"""When the rules that opencode reports let a call be carried, and a crew agent start."""

import pytest
from hypothesis import given, strategies as st

from opencode_reeve.dialects import Call
from opencode_reeve.opencode.permissions import Rule, allows, allows_all, widenings
from opencode_reeve.opencode.plugin_report import Origin, read_report, read_session
from opencode_reeve.opencode.subagents import SUBAGENT_TOOLS
from opencode_reeve.raven.permissions import (
    NotRedirectedError,
    subagent_for,
    subagent_for_questions,
)
from tests.support.plugin import ALLOW_ALL, as_v1, report

GREP = Call("grep", {"pattern": "needle"})
RG = Call("bash", {"command": "cd src && rg -n needle | head"})
TASK = SUBAGENT_TOOLS["task"]


@pytest.fixture
def origin(tmp_path):
    def origin(build=(), session=(), depth=1, **agents):
        agents = {"build": [ALLOW_ALL, *build], "explore": [ALLOW_ALL]} | agents
        providers = [{"id": it, "models": [{"id": "m", "real_id": "m"}]} for it in ("own", "far")]
        own = {"agent": "build", "provider": "own", "rules": as_v1(session)}
        return Origin(
            read_report("run", report(tmp_path, agents, providers=providers)),
            [read_session(own)] * depth,
        )

    return origin


def child(call, origin):
    try:
        return subagent_for(call, origin, TASK)
    except NotRedirectedError:
        return None


def on(provider):
    return {"rules": [ALLOW_ALL], "model": {"providerID": provider, "modelID": "m"}}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"build": [("bash", "*", "ask"), ("edit", "*", "deny")]},
        {"build": [("*", "*", "ask"), ("grep", "*", "allow"), ("task", "expl*", "allow")]},
        {"build": [("grep", "secret*", "deny")]},
        {"build": [("grep", "*", "deny")], "session": [("grep", "needle", "allow")]},
        {"explore": on("own")},
        {"raven": [("*", "*", "deny")]},
    ],
)
def test_carried(origin, settings):
    assert child(GREP, origin(**settings)) == "explore"


@pytest.mark.parametrize(
    "settings",
    [
        {"build": [("grep", "*", "ask")]},
        {"build": [("gr?p", "*eed*", "deny")]},
        {"build": [("grep", "*", "whatever comes next")]},
        {"session": [("grep", "*", "ask")]},
        {"build": [("task", "explore", "ask")]},
        {"explore": [ALLOW_ALL, ("grep", "needle", "ask")]},
        {"explore": []},
        {"explore": [("*", "*", "deny")], "session": [("grep", "*", "allow")]},
        {"explore": {"rules": [ALLOW_ALL], "mode": "primary"}},
        {"explore": {"rules": [ALLOW_ALL], "steps": 2}},
        {"explore": on("far")},
        {"explore": on("gone")},
        {"depth": 2},
    ],
)
def test_in_place(origin, settings):
    assert child(GREP, origin(**settings)) is None


def test_raven_goes_first_where_it_may(origin):
    both = origin(raven=[ALLOW_ALL, ("bash", "*", "deny")])

    assert (child(GREP, both), child(RG, both)) == ("raven", "explore")


def test_any_rule_on_the_shell_keeps_its_search_in_place(origin):
    assert child(RG, origin(build=[("bash", "rm *", "ask")])) is None
    assert child(RG, origin(build=[("bash", "rm *", "ask"), ("bash", "*", "allow")])) == "explore"


@pytest.mark.parametrize(
    "call",
    [
        Call("grep", {"pattern": "x", "path": ".."}),
        Call("grep", {"pattern": "x", "path": "~"}),
        Call("grep", {"pattern": "x", "path": "link"}),
        Call("grep", {"pattern": "x", "include": "../*"}),
        Call("glob", {"pattern": "/etc/*"}),
        Call("bash", {"command": "rg -n x /etc"}),
        Call("bash", {"command": "cd .. && rg -n x"}),
        Call("bash", {"command": "rg -n x link"}),
        Call("bash", {"command": "rg -n x", "workdir": "/"}),
    ],
)
def test_search_that_may_leave_the_project_stays_in_place(origin, tmp_path, call):
    (tmp_path / "link").symlink_to(tmp_path.parent)

    assert child(call, origin()) is None


def test_question_goes_only_to_an_agent_with_no_more_leave_than_its_caller(origin):
    secret = ("read", "*.env", "ask")

    assert subagent_for_questions(origin([secret], raven=[ALLOW_ALL, secret]), TASK) == "raven"
    with pytest.raises(NotRedirectedError):
        subagent_for_questions(origin([secret]), TASK)


rules = st.lists(
    st.builds(
        Rule,
        st.sampled_from(["*", "a", "b"]),
        st.sampled_from(["*", "x", "x*", "y"]),
        st.sampled_from(["allow", "ask", "deny"]),
    ),
    max_size=5,
)
CASES = [(action, resource) for action in "abc" for resource in ("x", "xx", "y", "z")]


@given(rules)
def test_action_that_is_allowed_whole_is_allowed_for_each_resource(rules):
    assert all(allows(rules, *case) for case in CASES if allows_all(rules, case[0]))


@given(rules, rules)
def test_rules_that_allow_more_are_found_to(child, parent):
    allows_more = any(allows(child, *it) and not allows(parent, *it) for it in CASES)

    assert not allows_more or any(widenings(child, parent))
    assert not any(widenings(parent, parent))
