import json
import os

import pytest

from opencode_reeve.opencode.program import Program, locate

# As cmd-shim 8.0.0, of npm 10, writes them for a binary and for a Node script.
HEAD = (
    "@ECHO off\r\nGOTO start\r\n:find_dp0\r\nSET dp0=%~dp0\r\nEXIT /b\r\n:start\r\nSETLOCAL\r\n"
    "CALL :find_dp0\r\n"
)
BINARY_SHIM = HEAD + '"%dp0%\\node_modules\\opencode-ai\\bin\\opencode.exe"   %*\r\n'
SCRIPT_SHIM = HEAD + (
    '\r\nIF EXIST "%dp0%\\node.exe" (\r\n  SET "_prog=%dp0%\\node.exe"\r\n) ELSE (\r\n'
    '  SET "_prog=node"\r\n  SET PATHEXT=%PATHEXT:;.JS;=;%\r\n)\r\n\r\n'
    "endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "
    '"%_prog%"  "%dp0%\\node_modules\\opencode-ai\\bin\\opencode" %*\r\n'
)

needs_sh = pytest.mark.skipif(os.name == "nt", reason="its programs are shell scripts")


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


def script(path, line):
    return executable(path, f"#!/bin/sh\n{line}\n")


def package(folder, name, version, line="exit 1"):
    binary = script(folder / "node_modules" / name / "bin" / "opencode.exe", line)
    about = json.dumps({"name": name, "version": version})
    (binary.parent.parent / "package.json").write_text(about)
    return binary


@pytest.fixture
def find(monkeypatch):
    def found(path):
        monkeypatch.setenv("REEVE_OPENCODE", str(path))
        return Program.find()

    return found


def test_binary_is_run_in_place_of_npms_cmd_shim(find, tmp_path):
    binary = package(tmp_path / "a b", "opencode-ai", "1.19.5")

    program = find(executable(tmp_path / "a b" / "opencode.CMD", BINARY_SHIM))

    assert program == Program(str(binary), "1.19.5")


@pytest.mark.parametrize("text", [BINARY_SHIM, SCRIPT_SHIM])
def test_cmd_shim_with_no_opencode_binary_behind_it_stays(monkeypatch, tmp_path, text):
    executable(tmp_path / "node.exe", "")
    monkeypatch.setenv("REEVE_OPENCODE", shim := str(executable(tmp_path / "opencode.cmd", text)))

    assert locate() == shim


@needs_sh
@pytest.mark.parametrize("name", ["opencode-ai", "@opencode/cli", "opencode-darwin-arm64"])
def test_npm_package_gives_the_version_with_no_run(find, tmp_path, name):
    (link := tmp_path / "opencode").symlink_to(package(tmp_path, name, "2.2.5-beta.1"))

    assert find(link) == Program(str(link), "2.2.5")


@needs_sh
def test_another_programs_package_says_nothing_of_opencode(find, tmp_path):
    assert find(package(tmp_path, "opencode-wrapper", "9.0.0", "echo 1.19.5")).version == "1.19.5"


@needs_sh
def test_lone_binary_is_asked_once_until_it_changes(find, tmp_path):
    runs = tmp_path / "runs"
    binary = script(tmp_path / "bin" / "opencode", f"echo >> '{runs}'; echo 1.19.5")

    assert [find(binary).version, find(binary).version] == ["1.19.5", "1.19.5"]

    assert runs.read_text() == "\n"
    assert find(script(binary, "echo opencode v2.2.5")).version == "2.2.5"


@needs_sh
@pytest.mark.parametrize("manager", ["asdf", "mise", "nodenv", "volta"])
def test_version_manager_says_what_its_shim_runs(find, monkeypatch, tmp_path, manager):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    shim = tmp_path / f".{manager}" / ("bin" if manager == "volta" else "shims") / "opencode"
    shim.parent.mkdir(parents=True)
    shim.symlink_to(script(tmp_path / f"{manager}-shim", "exit 1"))

    for version in ("1.19.5", "2.2.5"):
        binary = package(tmp_path / version, "opencode-ai", version)
        script(tmp_path / "bin" / manager, f"[ \"$*\" = 'which opencode' ] && echo '{binary}'")
        assert find(shim) == Program(str(shim), version)


@needs_sh
def test_unknown_managers_shim_is_asked_each_time(find, monkeypatch, tmp_path):
    shim = script(tmp_path / "other" / "shims" / "opencode", "echo $CHOSEN")

    for version in ("1.19.5", "2.2.5"):
        monkeypatch.setenv("CHOSEN", version)
        assert find(shim).version == version
