"""Digests of what real grep, rg, git grep and find print, against the true matches."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import example, given, settings, strategies as st

from opencode_reeve.raven import digest
from opencode_reeve.raven.condenser import read
from opencode_reeve.raven.shell import parse_search
from tests.support.mitmdump import bare_environment

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("bash", "grep", "rg", "git", "find"))), reason="needs the programs"
)

# Each searches all of `top`. With it is what it leaves off the start of each path.
FOR_MATCHES = {
    "grep -rn hit top": "",
    "grep -rn -A1 hit top/": "",
    "grep -rn -C2 hit top | head -n 999": "",
    "grep -rnb hit top": "",
    "grep -r hit top": "",
    "grep -r -A1 hit top": "",
    "grep -rn --color=always hit top": "",
    "rg -n hit top": "",
    "rg -n -B1 hit top": "",
    "rg -n --column hit top": "",
    "cd top && rg -n hit . | sort": "top/",
    "cd top && grep -rn hit -- *": "top/",
    "find top -type f -print0 | xargs -0 grep -n hit": "",
    "find top -type f | xargs -d '\\n' -n 2 grep -n hit": "",
    "find top -type f -exec grep -Hn hit {} +": "",
    "git grep -n hit": "",
    "git grep -n -C1 hit": "",
    "git grep -n hit HEAD": "",
    "git grep -n hit feature/login -- top": "",
    "git grep -n hit HEAD:top": "top/",
}
FOR_PATHS = ["grep -rl hit top", "rg -l hit top | sort", "git grep -l hit feature/login"]
COMMON = [
    "grep -rn hit top",
    "grep -rn -A1 hit top/",
    "rg -n hit top",
    "rg -n -B1 hit top",
    "cd top && rg -n hit . | sort",
    "git grep -n hit",
    "git grep -n hit HEAD",
    "git grep -n hit feature/login -- top",
    *FOR_PATHS,
    "find top -type f",
]
ORDINARY = {
    "(admin)/[id].tsx": ["a", "hit", "b", "c", "d", "if hit: pass"],
    "a:b.py": ["hit\r", "b\r"],
    "my docs/2026-01-02.md": ["--", "hit", "\fhit"],
    "Makefile": ["none"],
}

names = st.sampled_from(
    [
        *("a.py", "a.py:2:b", "a.py-2-b", "a:b.py", "7", "7:3", "b-1-c", "10:15:00.log", "a b"),
        *("(admin)", "[id]", "é.py", 'q"', "a\\b", "end:", " a", "grep: a", "HEAD:a", "Makefile"),
    ]
)
lines = st.sampled_from(
    [
        *("", "--", "plain", "a.py:1:b", "2-b", "at 12:30:45"),
        *("hit", "hit", "hit\r", "a\rhit", "if hit: b", "hit\u2028a", "hit: output truncated"),
        *("09:00:07 hit", "12:30:45 hit", "b:1:hit", "-3-hit", "Binary file hit matches"),
    ]
)
trees = st.dictionaries(
    st.lists(names, min_size=1, max_size=2).map("/".join),
    st.lists(lines, min_size=1, max_size=6),
    min_size=1,
    max_size=5,
).map(lambda tree: {k: v for k, v in tree.items() if not any(f"{k}/" in path for path in tree)})


def run(command, folder):
    """As opencode does: errors and output together."""
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=bare_environment(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    ).stdout.decode()


def make_repository(tree, folder):
    """Returns the true matches."""
    for name, content in tree.items():
        (folder / "top" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "top" / name).write_bytes("".join(f"{line}\n" for line in content).encode())
    commit = "git -c user.name=a -c user.email=a@example.test commit -qm a"
    assert not run(f"git init -q -b feature/login && git add top && {commit}", folder)
    return sorted(
        (f"top/{name}", number)
        for name, content in tree.items()
        for number, line in enumerate(content, 1)
        if "hit" in line
    )


def result_of(command, folder):
    return read(parse_search(command), run(command, folder))


def places_in_digest(parsed, left_off=""):
    """What a reader of the digest takes it to say."""
    heading, *rows = digest.locations(parsed)
    found = re.fullmatch(
        r"(\d+) matches in (\d+) files(?: under (.*/|.*\\))?( at \S+)? \(file: lines\)", heading
    )
    files = [row.rpartition(": ") for row in rows[: int(found[2])]]
    places = [
        (left_off + f"{found[3] or ''}{name}".removeprefix("./"), int(number))
        for name, _, numbers in files
        for number in numbers.split(",")
    ]
    assert (len(places), rows[len(files) :]) == (int(found[1]), parsed.notes)
    return sorted(places)


def paths_in_digest(parsed):
    heading, *rows = digest.regrouped(parsed).split("\n")
    found = re.fullmatch(r"(\d+) paths(?: under (.*/|.*\\))?( at \S+)?", heading)
    paths, folder = [], ""
    for row in rows:
        if row.startswith("  ") and not row.endswith(("/:", "\\:")):
            paths.append(f"{found[2] or ''}{folder}{row[2:]}")
        else:
            folder = row[:-1].removeprefix("./")
    assert len(paths) == int(found[1])
    return sorted(paths)


@settings(max_examples=80 if os.environ.get("REEVE_LONG_TESTS") else 12)
@given(trees)
@example(ORDINARY)
@example({"a.py": ["hit"], "a.py:2:b": ["hit"]})
@example({"7": ["12:30:45 hit"]})
def test_digest_is_exactly_right_or_absent(tree):
    with TemporaryDirectory() as name:
        folder = Path(name)
        true = make_repository(tree, folder)

        for command, left_off in FOR_MATCHES.items():
            if parsed := result_of(command, folder):
                assert places_in_digest(parsed, left_off) == true, command
        for command in FOR_PATHS:
            if parsed := result_of(command, folder):
                assert paths_in_digest(parsed) == sorted({path for path, _ in true}), command


def test_common_searches_of_an_ordinary_tree_are_read(tmp_path):
    make_repository(ORDINARY, tmp_path)

    assert [command for command in COMMON if not result_of(command, tmp_path)] == []


@pytest.mark.parametrize("program", ["grep -rn", "grep -n -C1", "rg -n", "git grep -n"])
def test_search_of_one_file_is_read_whatever_its_lines_hold(tmp_path, program):
    true = make_repository({"a.log": ["12:30:45 hit", "a", "b", "c", "a.py:3:hit"]}, tmp_path)

    parsed = result_of(f"{program} hit top/a.log", tmp_path)

    assert (parsed and places_in_digest(parsed)) == (None if "git" in program else true)


@pytest.mark.parametrize("program", ["grep -rn", "git grep -n"])
def test_binary_file_that_matches_is_reported(tmp_path, program):
    make_repository({"a.py": ["hit"], "b.bin": ["hit\0"]}, tmp_path)

    parsed = result_of(f"{program} hit top", tmp_path)

    assert places_in_digest(parsed) == [("top/a.py", 1)]
    assert "top/b.bin" in parsed.notes[0]


def test_folders_that_find_prints_are_all_kept(tmp_path):
    make_repository({"a/b.py": [""], "a/c/d.py": [""]}, tmp_path)

    found = paths_in_digest(result_of("find top/", tmp_path))

    assert found == ["top/", "top/a", "top/a/b.py", "top/a/c", "top/a/c/d.py"]
