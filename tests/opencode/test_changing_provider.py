"""Real opencode does a task while its provider changes, and changes back."""

import base64

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn
from tests.support import catalog, strict
from tests.support.provider import error
from tests.support.wire import CHAT

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAA"
    "AABJRU5ErkJggg=="
)
REQUESTED = ["claude-sonnet-4-5", "gpt-5.2", "gemini-3.5-flash", "deepseek-v4-pro"]
# One host of each API. Where that is the requested model's API, it is another provider's.
FALLBACKS = ["MiniMax-M3", "grok-4.7", "gemini-3.5-flash", "mistral-large"]


def reading(opencode, path):
    return ("read", opencode.path_argument(path))


def take_turns(provider, steps, turns):
    """Each step of the task is served by its host in `turns`; the others are overloaded."""
    made = [0]
    for step in steps:
        made.append(made[-1] + (len(step) if isinstance(step, list) else 1))

    def respond(seen):
        host = turns[made.index(len(seen.history.calls))]
        return follows(*steps, says=host.says)(seen) if seen.model == host.model else error(529)

    provider.script(None, respond)


@pytest.mark.parametrize("requested", REQUESTED)
def test_task_passes_through_every_api_and_comes_back(shared, requested, provider, project):
    hosts = strict.hosts()
    first, others = hosts[requested], [hosts[name] for name in FALLBACKS if name != requested]
    turns = [first, *(turn for host in others for turn in (host, host, first))]
    files = [reading(shared.opencode, project / "src" / f"module_{n}.py") for n in range(20)]
    steps = [NEEDLE, files[:2], ("glob", {"pattern": "*.txt"}), *files[2:]][: len(turns) - 1]
    shared.set_chains(chains={"c": [host.ref for host in others]}, chain_for_model={"*": "c"})
    take_turns(provider, steps, turns)

    output = shared.ask(model=first.ref)

    assert [refusal for host in turns for refusal in host.refusals] == []
    assert "minimax thinks" in output or not others[0].issued
    served = [
        row["model"] for row in shared.rows() if row["status"] == "ok" and row["kind"] == "turn"
    ]
    assert served == [host.model for host in turns]
    assert len(last_turn(provider).results) == len(steps) + 1
    assert "the @needle is here" in last_turn(provider).results[0]


def test_task_on_a_tier_with_an_image(opencode, new_gate, home, provider, project):
    hosts = strict.hosts()
    blind, claude, gemini = map(
        hosts.get, ("deepseek-v4-pro", "claude-opus-5-5", "gemini-3.5-flash")
    )
    gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}", env=strict.KEYS)
    chains = {"reasoning": [blind.ref], "vision": [claude.ref, gemini.ref]}
    gate.configure({"chains": chains, "policy": {"cooldown_seconds": 0}})
    gate.start()
    (project / "dot.png").write_bytes(base64.b64decode(PIXEL))
    steps = [
        NEEDLE,
        reading(opencode, project / "dot.png"),
        reading(opencode, project / "notes.txt"),
    ]
    take_turns(provider, steps, [blind, blind, gemini, claude])
    models = {"pro": {"modalities": {"input": ["text", "image"], "output": ["text"]}}}
    options = {"baseURL": f"{gate.url}/v1", "apiKey": "none"}
    reeve = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}

    output = opencode.run(
        gate, project, CHAT, model="reeve/pro", config={"provider": {"reeve": reeve}}
    )

    assert blind.refusals + claude.refusals + gemini.refusals == []
    assert "All done." in output
    assert "raven_seek" in output
    assert b'"media_type":"image/png"' in provider.seen[-1].raw
    assert {row["asked"] for row in gate.rows()} == {"reeve/pro"}


def test_opencode_compacts_on_a_tiers_overflow_and_stops_on_its_final_error(shared, provider):
    shared.set_chains(chains={"standard": ["google/gemini-3.5-flash"]})
    overflow = error(400, "The input token count (9) exceeds the maximum.")
    provider.script(None, follows(NEEDLE), overflow, error(402))

    shared.ask(model="reeve/standard", may_stop=True)

    kinds = [row["kind"] for row in shared.rows() if row["provider"] != "reeve"]
    assert kinds == ["turn", "turn", "compaction"]
