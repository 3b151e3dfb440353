"""How a redirected call and its result are encoded and restored, and how digests are made."""

import asyncio
import json

import pytest
from hypothesis import given, strategies as st

from opencode_reeve.config.raven import RavenSettings
from opencode_reeve.dialects import DIALECTS, Call
from opencode_reeve.opencode.search_results import Match, read_glob, read_grep
from opencode_reeve.opencode.subagents import SUBAGENT_TOOLS
from opencode_reeve.raven import digest, history, page_digest, shell_output
from opencode_reeve.raven.encoding import WrappedResult, original_of_carried, prompt_for
from opencode_reeve.raven.large_results import LargeResultStore
from opencode_reeve.raven.searches import Searches
from opencode_reeve.raven.shell import parse_search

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


def subagent_call(call):
    return SUBAGENT_TOOLS["task"].call("explore", "raven_seek", prompt_for(call))


@given(st.dictionaries(tricky_text, tricky_text | st.integers(), max_size=3))
def test_any_call_survives_encoding(arguments):
    call = Call("grep", arguments)

    assert "@" not in prompt_for(call)
    assert original_of_carried(subagent_call(call)) == call


@given(tricky_text, st.sampled_from(WRAPPERS))
def test_any_result_survives_wrapping(text, wrapper):
    result = WrappedResult(text)

    assert WrappedResult.found_in(wrapper.format(result.as_text())) == result


@pytest.mark.parametrize(
    ("result", "seen"),
    [
        (WRAPPERS[0].format(WrappedResult("Found").as_text()), "Found"),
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
        "task", subagent_call(GREP).arguments, result
    )
    request = DIALECTS[api.name].request(json.loads(json.dumps(body)), api.path("m"))

    asyncio.run(
        history.History(request, None).restore_calls(
            request.tool_uses(), LargeResultStore(tmp_path)
        )
    )

    assert api.history(request.body).calls == [own_task, ("grep", GREP.arguments)]
    assert api.history(request.body).results == ["Kept", seen]


def read_shell(command, output):
    prints = parse_search(command).prints
    return prints and shell_output.read(prints, output)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["/p/a.py", "/p/b c/d:e", "/p/a.py:1:", "C:\\p\\f.cs"]),
            st.integers(1, 999),
            st.text().filter(lambda text: "\n" not in text),
        ),
        min_size=1,
        unique_by=lambda match: match[:2],
    )
)
def test_every_match_is_read_and_located(found):
    lines = (f"{path}:\n  Line {line}: {text}\n" for path, line, text in found)

    parsed = read_grep("\n".join([f"Found {len(found)} matches", *lines]))

    assert parsed.matches == [Match(*match) for match in found]
    assert sum(line.count(",") + 1 for line in digest.locations(parsed)[1:]) == len(found)


@pytest.mark.parametrize(
    ("read", "result"),
    [
        (read_grep, "/p/a.py:3:x\n/p/b.py:4:x"),
        (read_grep, "Found 2 matches\n/p/a.py:\n  Line 3: x"),
        (read_grep, "Found 1 matches\n/p/a.py:\n  Line 3: x\nmore of it"),
        (read_grep, "Found 2 matches\n/p/a.py:\n  Line 3: x\n\n/p/new\nline.py:\n  Line 4: x"),
        (read_glob, "/p/a.py\n/p/new\nline.py"),
        (read_glob, "No files found"),
    ],
)
def test_built_in_result_with_a_line_out_of_place_is_not_read(read, result):
    assert read(result) is None


@pytest.mark.parametrize(
    ("result", "paths"),
    [
        ("a\nb\nc\n\nExited with code 1", "abc"),
        ("...output truncated...\n\nFull output saved to: /t/1\n\na\nb\nc\n", "abc"),
        ("a\nb\nc\n\n\n[showing lines 7-9 of 9; full output saved to /t/1]", "bc"),
        ("a\nb\nc\nKilled by SIGKILL", "ab"),
        ("a\nb\nc\n\nCommand exceeded timeout of 300 ms.\nTimed out before completion", "ab"),
        (
            "a\nb\nc\n\n<shell_metadata>\n"
            "shell tool terminated command after exceeding timeout 300 ms.\n</shell_metadata>",
            "ab",
        ),
    ],
)
def test_search_that_was_cut_says_so_and_counts_only_whole_lines(result, paths):
    parsed = read_shell("find .", result)

    assert parsed.files == list(paths)
    shown = digest.regrouped(parsed).replace("Not counted, as it may be cut:", "").splitlines()
    assert set(result.splitlines()) - {""} <= set(map(str.strip, shown))


def test_total_of_a_result_that_opencode_cut_is_kept():
    parsed = read_grep("Found 100 matches\n/p/a.py:\n  Line 3: x\n\n...99 lines truncated...")

    assert "Found 100 matches\n...99 lines truncated..." in digest.without_model(parsed)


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
def test_citation_must_be_in_the_result(statement, holds):
    text = digest.with_findings(f"Finding.\n{statement}", read_grep(RESULT))

    assert (statement in text) == holds
    assert ("does not bear out" in text) != holds
    assert (
        "3 matches in 2 files under /p/ (file: lines)\n"
        "src/a.py: 3,9\nmy docs/b.md: 4\n(Results truncated.)" in text
    )


@pytest.mark.parametrize(
    ("command", "output", "located"),
    [
        (
            "git grep -n x feature/login",
            "feature/login:a.py:3:x\nfeature/login:b.py:4:x",
            "2 matches in 2 files at feature/login (file: lines)\na.py: 3\nb.py: 4",
        ),
        (
            "grep -rn x app",
            "app/(admin)/[id].tsx:3:x\napp/a:b.py:4:else: x",
            "2 matches in 2 files under app/ (file: lines)\n(admin)/[id].tsx: 3\na:b.py: 4",
        ),
        (
            "grep -rn -B1 x",
            "a.py-2-at 12:30:00\na.py:3:x\n--\nb-1-c-6-\nb-1-c:7:x",
            "2 matches in 2 files (file: lines)\na.py: 3\nb-1-c: 7",
        ),
        (
            "findstr /s /n x *.cs",
            "C:\\app\\a b.cs:3:x\r\nC:\\app\\c.cs:4:x\r\n",
            "2 matches in 2 files under C:\\app\\ (file: lines)\na b.cs: 3\nc.cs: 4",
        ),
        (
            "grep -n x logs/app.log",
            "3:12:30:01 x\n10:12:30:02 output truncated x",
            "2 matches in 1 files under logs/ (file: lines)\napp.log: 3,10",
        ),
        (
            "grep -rn x",
            "a.py:1:x\ngrep: b.py: Permission denied",
            "1 matches in 1 files (file: lines)\na.py: 1\ngrep: b.py: Permission denied",
        ),
    ],
)
def test_output_of_a_shells_search_is_located(command, output, located):
    assert "\n".join(digest.locations(read_shell(command, output))) == located


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("grep -r x logs", "logs/a.log:09:00:07 x\nlogs/a.log:10:00:07 x"),
        ("grep -rn x logs", "logs/10:15:00.log:3:x"),
        ("grep -n x *.log", "3:at:12:x\n4:at:13:x"),
        ("grep -rn x . .", "./a:1:x\n./a:1:x"),
        ("grep -rn x", "a.py:1:x\nBinary file b:2:c matches"),
        ("grep -rn x", "a.py:1:x\nbash: warning: setlocale: cannot change locale"),
        ("grep -rn x", "src/agrep: b: Permission denied\n.py:1:x"),
        ("rg -n x", "\x1b[35ma.py\x1b[0m:1:x"),
        ("rg -n x", "a.py\n1:x\n\nb.py\n2:x"),
        ("grep -rn x", "a.py:1:x grep: b: binary file matches\nat 12:30:45"),
        ("rg -n x", "a.py:1:5:x"),
        ("git grep -n x", '"caf\\303\\251.py":1:x'),
        ("git grep -n x main dev", "main:a.py:1:x\ndev:a.py:1:x"),
        ("echo old; grep -rn x", "old\na.py:1:x"),
        ("echo '=== old'; grep -rl a; echo '=== new'; grep -rl b", "=== old\na\n=== new\nb"),
        ("find .", "./a\nfind: a warning"),
    ],
)
def test_output_in_any_doubt_is_not_read(command, output):
    assert read_shell(command, output) is None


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
        ("github_search_code", {}, {}, None),
        ("github_search_code", {}, {"routeTools": ["github_search_code"]}, "page"),
        ("google_docs_append_text", {}, {}, None),
        ("google_docs_share", {}, {}, None),
        ("queue_fetch_next", {}, {}, None),
        ("exa_deep_researcher_start", {}, {}, None),
        ("db_query", {}, {}, None),
        ("db_query", {}, {"routeToolKeywords": ["QUERY"]}, "page"),
        ("exa_crawling_exa", {}, {"excludeTools": ["exa_crawling_exa"]}, None),
        ("shell", {"command": "rg x"}, {}, parse_search("rg x")),
        ("shell", {"command": "rg x"}, {"excludeTools": ["bash"]}, None),
        ("shell", {"command": "rg x", "background": True}, {}, None),
        ("bash", {"command": ["rg"]}, {}, None),
        ("grep", {"pattern": "x"}, {"routeTools": ["webfetch"]}, None),
    ],
)
def test_which_calls_are_searches(name, arguments, settings, output):
    assert Searches(RavenSettings(**settings)).output_of(Call(name, arguments)) == output


@pytest.mark.parametrize(
    ("code", "is_search"),
    [
        ('return await tools.context7["query-docs"]({q: "tools.a.b()"})', True),
        ("// it's both\nreturn Promise.all([SEARCH, tools.exa.web_fetch_exa({u: `a/b`})])", True),
        ("const r = (await SEARCH).map((it) => it.text); console.log(r.join('\\n'))", True),
        ("return 1 + 1", False),
        ("await SEARCH; tools.google_docs.append_text({})", False),
        ("await SEARCH; await tools.queue.fetch_next()", False),
        ("await SEARCH; await fetch(u)", False),
        ("await SEARCH; const send = fetch; send(u)", False),
        ("await SEARCH; globalThis['fetch'](u)", False),
        ("await SEARCH; fetch?.(u)", False),
        ("await SEARCH; urls.map(fetch)", False),
        ("await SEARCH; const t = tools; t.a.b()", False),
        ("await SEARCH; `${fetch(u)}`", False),
        ("await SEARCH; /* ' */ fetch(u) /* ' */", False),
        ("await SEARCH; fetch // now\n(u)", False),
    ],
)
def test_script_is_a_search_only_if_it_calls_nothing_else(code, is_search):
    call = Call("execute", {"code": code.replace("SEARCH", "tools.exa.crawling_exa({})")})

    assert Searches(RavenSettings()).output_of(call) == ("page" if is_search else None)
