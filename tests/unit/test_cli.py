import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from opencode_reeve.cli.main import main
from opencode_reeve.cli.prompt import with_run_command

PROMPT = "Fix the failing test"


def help_of(*words):
    # In a terminal of 80 columns, click writes 78.
    return CliRunner().invoke(main, [*words, "--help"], terminal_width=78).output


def test_no_summary_in_the_list_of_commands_is_cut_off():
    lines = help_of().partition("Commands:\n")[2].splitlines()

    assert [line.split()[0] for line in lines] == sorted(main.commands)
    assert [line for line in lines if line.endswith("...")] == []


@pytest.mark.parametrize("name", sorted(main.commands.keys() - {"run", "serve"}))
def test_help_fits_and_explains_each_option(name):
    options = [each for each in main.commands[name].params if isinstance(each, click.Option)]

    assert max(map(len, help_of(name).splitlines())) <= 80
    assert [option.name for option in options if not option.help] == []


@pytest.fixture
def folders(tmp_path, monkeypatch):
    (tmp_path / "my old web shop" / "src").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "prompt", [PROMPT, "run the tests", "Explain src/app.py to me", "Add a --dry flag", "a " * 5000]
)
@pytest.mark.parametrize(
    ("before", "after"),
    [("", ""), ("-m a/b", ""), ("-c --title 'a b c'", "--agent=plan"), ("-f notes.txt", "--pure")],
)
def test_prompt_goes_to_opencode_run(folders, prompt, before, after):
    before, after = shlex.split(before), shlex.split(after)

    assert with_run_command([*before, prompt, *after]) == ["run", prompt, *before, *after]


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "--help",
        "models",
        "modles",
        "no-such-folder",
        "Fix the failing test",
        "'my old web shop'",
        "-c 'my old web shop/src'",
        f"run '{PROMPT}'",
        f"rnu '{PROMPT}'",
        f"-m a/b run '{PROMPT}'",
        f"--prompt '{PROMPT}'",
        f"--prompt=Hi '{PROMPT}'",
        f"--a-later-option '{PROMPT}'",
        f"-- x '{PROMPT}'",
    ],
)
def test_all_else_reaches_opencode_unchanged(folders, typed):
    assert with_run_command(shlex.split(typed)) == shlex.split(typed)


@pytest.mark.parametrize(
    "text",
    [
        "My Project",
        "my old web shpo",
        "My Old Web Shop/scr",
        "../some other folder",
        "~/some other folder",
        "work/some other folder",
        r"C:\Program Files\my app",
        "auth login openai",
    ],
)
def test_what_may_be_a_mistyped_folder_or_command_is_not_sent(folders, text):
    result = CliRunner().invoke(main, ["run", text])

    assert result.exit_code == 1
    assert 'If it is a prompt, use `reeve run run "PROMPT"`' in result.output


def test_run_imports_nothing_slow_before_opencode_starts():
    script = "import sys, opencode_reeve.cli.main, opencode_reeve.cli.run; print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert {"aiohttp", "asyncio", "httpx", "mitmproxy", "pydantic"} & set(imported) == set()
