"""Envelopes, history and digests."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencode_reeve.dialects import DIALECTS, Call
from opencode_reeve.opencode.search_tools import Match, read_listing
from opencode_reeve.opencode.subagents import SUBAGENT_TOOLS
from opencode_reeve.raven import digest, history
from opencode_reeve.raven.envelopes import Parcel, original_of_carried, prompt_for
from opencode_reeve.raven.keep import KeptResults

GREP = Call("grep", {"pattern": "x"})
RESULT = (
    "Found 3 matches\n/p/src/a.py:\n  Line 3: x = 1\n\n  Line 9: x\n\n"
    "/p/my docs/b.md:\n  Line 4: x\n\n(Results truncated.)"
)
WRAPPERS = [
    '<task id="s" state="completed">\n<task_result>\n{}\n</task_result>\n</task>',
    '<subagent sessionID="s" state="completed">\n{}\n</subagent>',
]
tricky_text = st.lists(
    st.sampled_from(["\n", "</raven>", '<raven result="digest">', "@a", " "]) | st.text()
).map("".join)


def carrier(call):
    return SUBAGENT_TOOLS["task"].call("explore", "raven_seek", prompt_for(call))


@given(st.dictionaries(tricky_text, tricky_text | st.integers()))
def test_any_call_survives_its_envelope(arguments):
    call = Call("grep", arguments)

    assert "@" not in prompt_for(call)
    assert original_of_carried(carrier(call)) == call


@given(tricky_text, st.sampled_from(WRAPPERS))
def test_any_result_survives_its_parcel(text, wrapper):
    assert Parcel.found_in(wrapper.format(Parcel(text).wrapped())) == Parcel(text)


@pytest.mark.parametrize(
    ("result", "seen"),
    [
        (WRAPPERS[0].format(Parcel("Found").wrapped()), "Found"),
        (WRAPPERS[1].format("Another model's words"), history.REPEAT),
        ("[Old tool result content cleared]", "[Old tool result content cleared]"),
        ("Tool execution aborted", "Tool execution aborted"),
        (
            '<raven result="raw">\nFound\n[cut; full output saved]',
            "Found\n[cut; full output saved]",
        ),
    ],
)
def test_history_shows_the_models_own_call(api, tmp_path, result, seen):
    body = api.request("m")
    key = next(key for key in ("messages", "input", "contents") if key in body)
    own_task = ("task", {"description": "raven_seek", "prompt": "Mine", "subagent_type": "explore"})
    body[key] += api.tool_use(*own_task, "Kept") + api.tool_use(
        "task", carrier(GREP).arguments, result
    )
    request = DIALECTS[api.name].request(json.loads(json.dumps(body)), api.path("m"))

    asyncio.run(history.restore(request, KeptResults(tmp_path)))

    assert api.history(request.body).calls == [own_task, ("grep", GREP.arguments)]
    assert api.history(request.body).results == ["Kept", seen]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["/p/a.py", "/p/b c/d:e", "C:\\p\\f.cs"]),
            st.integers(1, 999),
            st.text().filter(lambda it: "\n" not in it),
        )
    )
)
def test_every_match_is_read_and_located(found):
    listing = read_listing(
        "\n".join(f"{path}:\n  Line {line}: {text}" for path, line, text in found)
    )

    assert listing.matches == [Match(*it) for it in found]
    located = digest.with_findings("Note.", listing).splitlines()[3:-1]
    assert sum(line.count(",") + 1 for line in located) == len(found)


def test_total_of_a_result_that_opencode_cut_is_kept():
    listing = read_listing("Found 100 matches\n/p/a.py:\n  Line 3: x\n\n...99 lines truncated...")

    assert "Found 100 matches\n...99 lines truncated..." in digest.by_code_alone(listing)


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("See src/a.py:3.", True),
        ("See `a.py:9`, /p/src/a.py:3 and my docs/b.md:4", True),
        ("a.py:1-5 sets it, on port:8080 of 10.0.0.1:80 at 12:30", True),
        ("See a.py:4", False),
        ("See a.py:3,77", False),
        ("See a.py line 77", False),
        ("See lib/a.py:3", False),
        ("See c.py:3", False),
    ],
)
def test_citation_must_be_borne_out(statement, holds):
    text = digest.with_findings(f"Finding.\n{statement}", read_listing(RESULT))

    assert (statement in text) == holds
    assert ("did not match" in text) != holds
    assert (
        "3 matches in 2 files under /p/ (file: lines)\n"
        "src/a.py: 3,9\nmy docs/b.md: 4\n(Results truncated.)" in text
    )
