"""Which shell commands are searches. The labels here are model-labelled."""

import json
import os
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from opencode_reeve.raven.shell import parse_search
from tests.support.mitmdump import ROOT

EXAMPLES = 3000 if os.environ.get("REEVE_LONG_TESTS") else 400
CORPUS = ROOT.parent / "shared" / "shell-corpus.jsonl"

SEARCHES = r"""
grep -rn 'a$' "$HOME/src"
grep -rn "end$" . 2> /dev/null | sort | uniq -c | sort -rn | head -n 5
grep 2>/dev/null -rn x .
grep -rn x 2>/dev/null src
grep -n x < notes.txt
grep -e -q -r .
grep -rn "\$(not run)" .
grep -rn 'x' $(find . -name '*.py')
grep -rn x "$(git rev-parse --show-toplevel)"
grep -rn x --include=*.{ts,tsx} .
grep -rn a src && grep -rn b test; echo done
(cd src && rg -n todo) | head
{ rg a; rg b; } 2>&1
cd a && rg x 2>/dev/null | head -3 || true
rg -g '!*.lock' -thtml --pretty -S x
rg --type py --count-matches x
rg x | sed -n '1,20p'
rg x | sed -E -e 's|a/b|c|g' -e '/^$/d'
rg x | awk '$2 > 3 || NR == 1 {print $1}'
rg x | cut -d: -f1 | tr -d ' ' | tail -n +2
rg -l x | xargs -I {} grep -n y {}
rg --files -0 | xargs -0 -n 50 -P4 grep -c x
LC_ALL=C grep -r x .
nice -n 10 rg x
time rg x
zgrep -h error logs/*.gz
fdfind -H -t f -e py
find . -name node_modules -prune -o -name '*.js' -print
find . -type f -newer a -exec ls -la {} +
find ~/src -name '*.c' -exec wc -l {} + | sort -n
ls -laR
ls -R1 src | grep test
tree -d --noreport
sh -c 'cd src && grep -rn x .'
zsh -lc "rg x"
rg.exe -n x src\lib
Get-ChildItem -Path . -Recurse -ErrorAction SilentlyContinue 2>$null | % { $_.FullName }
gci -Recurse | ? { $_.Name -like "*.cs" -and $_.Length -gt 0 } | select -First 5
Get-ChildItem "$env:USERPROFILE\src" -Filter *.md | Format-Table Name
ls -Recurse -Filter *.ts | sls useState
sls -Path *.log -Pattern 'a|b' -Context 2,2
pwsh -c "rg x | Select-Object -First 3"
cd /d C:\app && dir /b/s *.cs 2>nul
findstr /s /i /n "a b" *.txt | more
cmd /c dir /s
cmd /c find "x" a.txt
where /r . *.dll
"""
OTHERS = r"""
grep -q x a
rg -V
grep --help
grep x <<< "$text"
grep x <(make)
grep "`make`" a
grep "${x:=$(make)}" a
grep -r x . >| out
grep -r x . 2> errors.txt
grep -r x . >/dev/null.bak
grep -r x . & sleep 1
grep -r x . | sort -ro out
grep -r x . | sort --out=f
grep -r x . | uniq - out
grep -r x . | sed 's/a/b/w out'
grep -r x . | sed 's/a/date/e'
grep -r x . | sed -n 'w out'
grep -r x . | sed -i s/a/b/ f
grep -r x . | awk '{system("rm " $1)}'
grep -r x . | awk '{print | "sh"}'
grep -r x . | awk -f script.awk
grep -r x . | python -c 'print(1)'
grep -r x . | tail -f log
grep -rl x . | xargs
grep -rl x . | xargs sh -c 'grep a "$0"'
grep -rl x . | xargs -I{} sort -o {} {}
grep -rl x . | xargs sed -n 1p
grep -rl x . | xargs -I{} env sh -c 'grep a {}'
rg --pre ./unpack x
rg --pre=./unpack x
git grep -O x
git -c core.pager=make grep x
git log --grep fix
ack --output='$(x)' y
ag --pager=make x
fd -e c -x clang-format -i
fd -Hx rm
fd . --exec=rm
fd . -x grep a \; -x rm
find . -fprint out
find . -name a -de'le'te
find . -{delete,print}
find . $FLAGS
find . -exec grep -l x {} \; -delete
find . -exec grep -l x {} \; -exec rm {} \;
find . -exec sh -c 'grep x {}' \;
find . -exec cat {} +
tree -o out.txt
tree -R -H . -L 1
ls -ltr
ls -I README
cat a | grep x
./grep x .
scripts/find things
PATH=. grep x a
RIPGREP_CONFIG_PATH=evil rg x
X=$(make) grep x a
sudo grep -r x /etc
env -C /tmp make
grep() { make; }; grep x a
echo $(make); grep x a
printf -v PATH . && grep x a
grep x a; exit 1
bash script.sh 'grep x a'
bash -c 'grep x a' extra
grep 'unclosed
grep x a | { }
gci -r | % { $_.Delete() }
gci -r | % Delete
gci -r | ? { $_.Name -eq (Remove-Item a) }
gci -r | ? { $_.IsReadOnly = $true }
gci -r | ? { Remove-Item $_ }
gci -r | select { del $_ }
gci -r "$(Remove-Item a)"
gci -r | Tee-Object out
$files = gci -r
dir /s & del a
dir \' ; rm a ; \' /s
findstr x a > b
Get-Content a | Select-String x
powershell -File find.ps1
powershell -EncodedCommand ZwBjAGkA
cmd /c "cd a && del /s *.obj"
"""


@pytest.mark.parametrize("command", SEARCHES.strip().splitlines())
def test_search(command):
    assert parse_search(command)


@pytest.mark.parametrize("command", OTHERS.strip().splitlines())
def test_anything_else_is_no_search(command):
    assert parse_search(command) is None


PATHS = r"""
rg -l x
rg --files | rg x | sort
grep -rL x . | head -n 5
git grep --name-only x
find . -name '*.py' -print
find . -exec grep -l x {} \;
fd -e py
cmd /c dir /s/b *.cs
"""
MATCHES = r"""
grep -rn -e -l .
grep --color=auto -rn x --include=*.py . 2>/dev/null | grep -v test | tail -n +2
cd a && timeout 5 rg -nL x -g '*.py' | sort -t: -k2 -n || echo "no matches"
bash -lc 'git -C a --no-pager grep -n x'
find . -print | xargs -n 9 grep -n x
find . -exec grep -Hn x {} +
findstr /s /n /c:"a/b c" *.txt
rg -n x | Select-Object -First 3
"""
OPEN = r"""
grep -r x .
rg x
rg -rn x y
rg -n --column x
rg -n --heading x
rg -nU x
rg -n --json x
rg -n --passthru x
grep -rno x .
grep -rnh x .
grep -rnb x .
grep -rnc x .
grep -rlZ x .
git grep -np x
git grep -nW x
rg -n x | cut -d: -f2-
rg -n x | sed s/a/b/
rg -n x | uniq -c
rg -n x | head -c 9000
rg -n x | grep -n y
rg -n x | grep -o y
rg -n x | grep y other.txt
rg -n x | cat - other.txt
rg -n -A1 x | sort
rg -n -A1 x | grep y
rg -l x | xargs wc -l
rg -n a; rg -n b
rg -l a || echo none
echo a.py:1:x; rg -n a
echo -n a; rg -n a
pwd; find .
cd -; find .
find . -ls
find . -printf '%s/%p\n'
find . -print -exec grep -l x {} +
fd -l
ls -R
tree
dir /s
findstr /s /o /n x *.txt
cmd /c find "x" a.txt
gci -r | sls x
"""


@pytest.mark.parametrize(
    ("command", "lists_paths"),
    [
        (command, lists_paths)
        for commands, lists_paths in ((PATHS, True), (MATCHES, False), (OPEN, None))
        for command in commands.strip().splitlines()
    ],
)
def test_command_determines_the_format_of_its_output_or_leaves_it_open(command, lists_paths):
    prints = parse_search(command).prints

    assert (prints and prints.lists_paths) == lists_paths


@pytest.mark.skipif(not CORPUS.exists(), reason="no corpus beside the project")
def test_corpus():
    rows = list(map(json.loads, CORPUS.read_text(encoding="utf-8").splitlines()))

    assert [
        row for row in rows if bool(parse_search(row["command"])) != (row["label"] == "search")
    ] == []


STARTS = [
    "grep -rn a .",
    "find . -name a",
    "ls -R",
    "dir -R",
    "echo a; grep a a",
    "bash -c 'grep a a",
]
PIECES = [
    *" ;&|\n'\"`\\(){}<>#$=",
    *(" touch made ", "$(touch made)", "`touch made`", " -delete ", " -exec ", " {} + ", " && "),
    *(
        " | sort ",
        " | sed ",
        " | xargs ",
        " -o ",
        " made ",
        " 2>",
        "/dev/null",
        " 'w made' ",
        " rm a ",
    ),
]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(max_examples=EXAMPLES, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=7))
def test_accepted_search_changes_nothing_when_bash_runs_it(tmp_path, start, pieces):
    command, folder = start + "".join(pieces), tmp_path / "work"
    if parse_search(command):
        folder.mkdir(exist_ok=True)
        (folder / "a").write_text("a")

        subprocess.run(
            ["bash", "-c", command], cwd=folder, input=b"", capture_output=True, check=False
        )

        assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("a", "a")]


@given(st.text(max_size=40))
def test_no_text_makes_other_work_a_search(text):
    assert parse_search(f"make && grep {text}") is None


def test_long_or_deep_command_is_no_search():
    assert parse_search("grep x " + "a " * 5000) is None
    assert parse_search("(" * 1900 + "make" + ")" * 1900) is None
