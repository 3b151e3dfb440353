"""Envelopes, history and digests."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencode_reeve.config.raven import RavenSettings
from opencode_reeve.dialects import DIALECTS, Call
from opencode_reeve.opencode.search_tools import Match, read_listing
from opencode_reeve.opencode.subagents import SUBAGENT_TOOLS
from opencode_reeve.raven import digest, history, page_digest, shell_output
from opencode_reeve.raven.envelopes import Parcel, original_of_carried, prompt_for
from opencode_reeve.raven.keep import KeptResults
from opencode_reeve.raven.searches import Searches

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

    asyncio.run(
        history.History(request, None).restore_calls(request.tool_uses(), KeptResults(tmp_path))
    )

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


@pytest.mark.parametrize(
    "ending",
    [
        "Killed by SIGKILL",
        "Command exceeded timeout of 300 ms.\nTimed out before completion",
        "<shell_metadata>\nterminated after exceeding timeout 300 ms.\n</shell_metadata>",
    ],
)
def test_search_that_was_cut_short_says_so(ending):
    listing = shell_output.read_files(f"a.py\nb.py\n\n{ending}")

    assert listing.files == ["a.py", "b.py"]
    assert ending in digest.by_code_alone(listing)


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
    assert ("does not bear out" in text) != holds
    assert (
        "3 matches in 2 files under /p/ (file: lines)\n"
        "src/a.py: 3,9\nmy docs/b.md: 4\n(Results truncated.)" in text
    )


@pytest.mark.parametrize(
    ("output", "located"),
    [
        ("src/a.py:3:x = 1\nsrc/a.py:9:y:2:z\nsrc/b-1-c.py:4:x", ["a.py: 3,9", "b-1-c.py: 4"]),
        ("a.py-2-at 12:30:00\na.py:3:x\n--\nMakefile:7:x\r\n", ["a.py: 3", "Makefile: 7"]),
        ("C:\\app\\a b.cs:3:x\nC:\\app\\c.cs:4:x", ["a b.cs: 3", "c.cs: 4"]),
        ("2-before\n3:x\n10:y", ["the file: 3,10"]),
        ("./a.py:x\n./a.py:y\n./b.py:else: z", ["a.py: 2", "b.py: 1"]),
        ("a.py:1:x\na.py:2:x\nb.py: Permission denied", ["a.py: 1,2", "b.py: Permission denied"]),
        ("12:30:01 ERROR a\n12:30:02 ERROR b", None),
        ("2026/01/02 10:30:01 a\n2026/01/02 10:31:02 b", None),
        ("import os\nelse: pass\nkey: value", None),
    ],
)
def test_output_of_a_shells_search_is_located(output, located):
    listing = shell_output.read_matches(output)

    assert (listing and digest.with_findings("Note.", listing).splitlines()[3:-1]) == located


@given(st.lists(st.text("a./:-1 ", max_size=12), max_size=8))
def test_no_line_of_a_shells_output_is_dropped(lines):
    listing = shell_output.read_matches("\n".join(lines))

    kept = [line for line in lines if line.strip("- ")]
    assert listing is None or len(listing.matches) + len(listing.notes) == len(kept)


@pytest.mark.parametrize("output", ["src:\na.py\n\nsrc/b:\nc.py", ".\n├── a\n└── b", "  12 a.py"])
def test_listing_that_is_more_than_paths_is_not_regrouped(output):
    assert shell_output.read_files(output) is None


PAGE = (
    "Run `pip install acme==2.1`.\n\n    acme.connect(retries=3)\n\nSee https://a.test/docs. 30 s."
)


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("Install with `pip install acme==2.1`, see https://a.test/docs.", True),
        ("1. Call `acme.connect()`; it waits 30 s.", True),
        ("```python\nacme.connect(retries=3)\n...\n```", True),
        ("Install with `pip install acme==2.2`.", False),
        ("It waits 60 s.", False),
        ("See https://a.test/guide.", False),
        ("```python\nacme.connect(retries=3)\nacme.close()\n```", False),
    ],
)
def test_digest_of_a_page_keeps_only_exact_quotes(statement, holds):
    text = page_digest.with_findings(f"Finding.\n{statement}", PAGE, "", lists_links=False)

    assert text.startswith(f"Finding.\n{statement}\n" if holds else "Finding.\n\nLeft out")


@pytest.mark.parametrize(
    ("name", "arguments", "settings", "output"),
    [
        ("exa_crawling_exa", {}, {}, "page"),
        ("grep_app_searchGitHub", {}, {}, "page"),
        ("github_search_code", {}, {}, "page"),
        ("github_create_issue", {}, {}, None),
        ("ide_search_and_replace", {}, {}, None),
        ("db_query", {}, {}, None),
        ("db_query", {}, {"routeToolKeywords": ["QUERY"]}, "page"),
        ("github_search_code", {}, {"excludeTools": ["github_search_code"]}, None),
        ("shell", {"command": "rg x"}, {}, "shell matches"),
        ("shell", {"command": "rg x"}, {"excludeTools": ["bash"]}, None),
        ("shell", {"command": "rg x", "background": True}, {}, None),
        ("bash", {"command": ["rg"]}, {}, None),
        ("grep", {"pattern": "x"}, {"routeTools": ["webfetch"]}, None),
        (
            "execute",
            {"code": 'return await tools.context7["query-docs"]({q: "tools"})'},
            {},
            "page",
        ),
        (
            "execute",
            {"code": "return tools.exa.web_fetch_exa({}), tools.web.fetch({})"},
            {},
            "page",
        ),
        ("execute", {"code": "await tools.exa.crawling_exa({}); tools.git.push({})"}, {}, None),
        ("execute", {"code": "await tools.exa.crawling_exa({}); await fetch(u)"}, {}, None),
        ("execute", {"code": "tools.exa.crawling_exa({}); const t = tools; t.a.b()"}, {}, None),
        ("execute", {"code": "return 1 + 1"}, {}, None),
    ],
)
def test_which_calls_are_searches(name, arguments, settings, output):
    assert Searches(RavenSettings(**settings)).output_of(Call(name, arguments)) == output
