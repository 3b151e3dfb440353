"""Recorded provider traffic. It is not part of the project, so tests of it skip without it."""

import json

import pytest

from .mitmdump import ROOT

FOLDER = ROOT.parent / "shared" / "recordings"
FILES = sorted(FOLDER.glob("*/*.json"))

needs_recordings = pytest.mark.skipif(not FILES, reason="no recorded traffic beside the project")


def load(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))
