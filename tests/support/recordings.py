"""Provider traffic for tests: made-up `STREAMS`, and recorded `FILES` if there are any.

The recordings are not part of the project, so tests of them skip without them.
"""

import json

import pytest

from .mitmdump import ROOT

FOLDER = ROOT.parent / "shared" / "recordings"
FILES = sorted(FOLDER.glob("*/*.json"))
MADE_UP = ROOT / "tests" / "fixtures" / "streams"
STREAMS = sorted(file for file in MADE_UP.glob("*/*") if file.stem != "request")

needs_recordings = pytest.mark.skipif(not FILES, reason="no recorded traffic beside the project")


def load(name):
    """A recording by its name or path, or one of `STREAMS` with the same main fields."""
    if name in STREAMS:
        return {"dialect": name.parent.name, "status": 200, "body": name.read_bytes().decode()}
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


def each(files):
    """Runs a test once for each file."""
    return pytest.mark.parametrize("file", files, ids=lambda f: f"{f.parent.name}/{f.stem}")
