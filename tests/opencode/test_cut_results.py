"""Raven reads the notes with which real opencode cuts a long result."""

import re

from tests.opencode.agent import follows, last_turn
from tests.support.opencode import MODELS
from tests.support.provider import says
from tests.support.wire import CHAT


def test_digest_of_a_cut_result_names_true_places_and_says_that_it_is_cut(
    shared_by_variables, provider, project
):
    _, model, small = MODELS[CHAT]
    (project / "wide").mkdir()
    for number in range(120):
        (project / "wide" / f"f{number}.txt").write_text(f"\nsought {'x' * 700}\n")
    shell = (shared_by_variables.opencode.shell_tool, {"command": "rg -n sought wide"})
    provider.script(model, follows([shell, ("grep", {"pattern": "sought"})]))
    provider.script(small, says("Finding: many."))

    shared_by_variables.ask()

    by_shell, by_grep = last_turn(provider).results
    for digest in (by_shell, by_grep):
        count = int(re.search(r"(\d+) matches in \1 files under \S*wide/ ", digest)[1])
        assert len(re.findall(r"^f\d+\.txt: 2$", digest, re.MULTILINE)) == count < 120
        assert re.search("output saved to|truncated", digest)
