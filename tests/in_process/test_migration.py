"""Notes that Reeve 0.1 stored still shape what models are shown."""

import shutil

import pytest

from tests.support.client import post_turn
from tests.support.mitmdump import ROOT
from tests.support.provider import error, says

RESULT = "".join(f"src/m{n // 10}.py:{n + 1}:needle = {'x' * 200}\n" for n in range(100))


@pytest.fixture
def gate(in_process_gate):
    """In this file, 0.1 has digested a search of `searched`, and `moved` has fallen back."""
    state = in_process_gate.ledger.with_name("state.db")
    state.parent.mkdir()
    shutil.copy(ROOT / "tests" / "fixtures" / "notes-version-1.db", state)
    return in_process_gate.start()


def call_and_result(call_id, name, arguments, result):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def test_digest_stays_and_a_repeat_is_raw(gate, provider):
    provider.script(None, says("Go on."))
    search = "bash", '{"command": "rg -n needle"}', RESULT
    history = call_and_result("call_1", *search) + call_and_result("call_2", *search)

    post_turn(gate, "searched", history=history)

    (seen,) = provider.seen
    assert seen.history.results[0].startswith("Finding: written by the first release.")
    assert seen.history.results[1] == RESULT


def test_fallback_gets_its_signed_reasoning_back(gate, provider):
    chains = {"c": ["anthropic/claude-sonnet-4-5"]}
    gate.configure({"chains": chains, "chain_for_model": {"acme/one": "c"}})
    provider.script("one", error(429))
    provider.script(None, says("Go on."))

    post_turn(gate, "moved", history=call_and_result("d3d4cdda9", "read", '{"path": "a"}', "Text"))

    thinking = provider.seen[-1].body["messages"][1]["content"][0]
    assert thinking == {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
