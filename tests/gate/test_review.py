"""`reeve review`, with real git and the real gate."""

import json
import subprocess

import pytest

from tests.support import catalog
from tests.support.client import KEYS, NO_COOLDOWN
from tests.support.mitmdump import REEVE, bare_environment
from tests.support.provider import error, says
from tests.support.wire import CHAT

CODE = "def half(n):\n    return n / 2\n\n\ndef ratio(a, b):\n    return a / b\n"


def finding(code, path="maths.py", line=1, severity="high"):
    place = {"path": path, "start_line": line, "end_line": line, "existing_code": code}
    return place | {"severity": severity, "category": "bug", "problem": "Fails \x1b[2J for 0."}


def responses(findings, refuted=()):
    def respond(seen):
        if "Claims:" not in seen.history.texts[0]:
            return says(f"Here:\n```json\n{json.dumps({'findings': findings})}\n```")(seen)
        return says(
            json.dumps({"verdicts": [{"id": number, "real": False} for number in refuted]})
        )(seen)

    return respond


@pytest.fixture
def repo(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=git.folder, text=True)

    git.folder = tmp_path / "repo"
    (git.folder / "sub").mkdir(parents=True)
    git("init", "-q")
    return git


@pytest.fixture
def review(upstream_gate, repo, provider, provider_certificates):
    """Runs the command, which starts a gate of its own, beside a running one on the same home."""
    upstream_gate.configure(
        NO_COOLDOWN | {"chains": {"reasoning": ["acme/big", "deepseek/deepseek-flash"]}}
    )
    shell = (
        bare_environment(upstream_gate.home)
        | KEYS
        | {
            "HTTPS_PROXY": f"http://127.0.0.1:{provider.proxy_port}",
            "SSL_CERT_FILE": str(provider_certificates[0]),
            "REEVE_CATALOG": str(catalog.write(upstream_gate.home)),
            "GIT_CEILING_DIRECTORIES": str(repo.folder.parent),
        }
    )

    def review(*arguments, folder=repo.folder / "sub", **env):
        command = [*REEVE, "review", *arguments]
        return subprocess.run(
            command, cwd=folder, env=shell | env, capture_output=True, text=True, check=False
        )

    return review


def test_findings_are_checked_against_the_code(review, repo, provider):
    (repo.folder / "maths.py").write_text(CODE)
    (repo.folder / "é b.py").write_bytes(b"x = eval(text)\r\n")
    (repo.folder / ".env").write_text("KEY=private")
    found = [
        finding("return a/b", line=40),
        finding("return n / 2", severity="low"),
        finding("return a // b"),
        finding("x = eval(text)", "wrong.py", severity="Critical"),
        finding("import os", "absent.py"),
    ]
    provider.script(None, responses(found, refuted=[2]))

    done = review("--json", "--fail-on", "critical")

    report = json.loads(done.stdout)
    assert (done.returncode, report["status"]) == (1, "complete")
    assert [(kept["path"], kept["start_line"]) for kept in report["findings"]] == [
        ("é b.py", 1),
        ("maths.py", 6),
    ]
    assert [dropped["reason"][:12] for dropped in report["dropped"]] == [
        "its quoted c",
        "its file is ",
        "refuted: ",
    ]
    assert report["skipped"] == {".env": "it may hold secrets"}
    assert b"private" not in provider.seen[0].raw
    assert repo("ls-files") == ""
    text = review()
    assert (text.returncode, "maths.py:6: high, bug\n  Fails \\x1b[2J" in text.stdout) == (0, True)


def test_the_shells_key_pays_before_the_gates(review, repo, provider):
    (repo.folder / "maths.py").write_text(CODE)
    provider.script(None, responses([]))

    review(ACME_API_KEY="sk-shell-secret")
    review()

    paid = [seen.headers["authorization"] for seen in provider.seen]
    assert paid == ["Bearer sk-shell-secret", "Bearer sk-acme-secret"]


def test_provider_that_the_project_disables_gets_no_diff(review, repo, provider):
    (repo.folder / "maths.py").write_text(CODE)
    (repo.folder / "opencode.json").write_text('{"disabled_providers": ["acme"]}')
    provider.script(None, responses([]))

    done = review()

    assert "by deepseek/deepseek-flash" in done.stdout, done.stderr
    assert {seen.host for seen in provider.seen} == {"api.deepseek.com"}


def test_reviewer_is_not_the_author_and_a_large_range_is_split(
    review, repo, upstream_gate, provider
):
    repo("commit", "-q", "--allow-empty", "-m", "Start")
    (repo.folder / "long.py").write_text("".join(f"value_{n} = {'1' * 40}\n" for n in range(3000)))
    repo("add", ".")
    repo("commit", "-q", "-m", "Add")
    provider.script(None, says("", [("edit", {})]), responses([]))
    with upstream_gate.client() as http:
        http.post("https://acme.example.test/v1/chat/completions", json=CHAT.request("big"))
    upstream_gate.rows(1)

    done = review("HEAD~1..HEAD")

    assert "Findings: 0, in 1 file, by deepseek/deepseek-flash" in done.stdout
    assert "4 of 4 parts done" in done.stderr
    assert sum(seen.history.texts[0].count("value_") for seen in provider.seen[1:]) == 3000


@pytest.mark.parametrize("response", [says("Looks fine to me."), says('{"ok": true}'), error(402)])
def test_review_that_failed_never_reads_as_no_findings(review, repo, provider, response):
    (repo.folder / "maths.py").write_text(CODE)
    provider.script(None, response)

    done = review()

    assert (done.returncode, done.stdout) == (2, "The review is incomplete.\n")
    assert "not the expected JSON" in done.stderr or "out of credit" in done.stderr


def test_nothing_to_review(review, repo, provider, tmp_path):
    outcomes = [
        review(),
        review(folder=tmp_path),
        review("nowhere..HEAD"),
        review("--", "--output=x"),
    ]

    assert [done.returncode for done in outcomes] == [0, 2, 2, 2]
    assert outcomes[0].stdout == "Nothing to review: the diff is empty.\n"
    assert "not a git repository" in outcomes[1].stderr
    assert "nowhere..HEAD" in outcomes[2].stderr
    assert provider.seen == []
