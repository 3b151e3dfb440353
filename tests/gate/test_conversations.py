"""A conversation changes provider and changes back, between hosts as strict as real ones."""

from itertools import count

import pytest

from tests.support import strict
from tests.support.client import NO_COOLDOWN
from tests.support.conversing import Conversation
from tests.support.provider import error

_openings = count()
SETTINGS = {
    "claude-sonnet-4-5": {
        "max_tokens": 20_000,
        "thinking": {"type": "enabled", "budget_tokens": 16_000},
        "system": [
            {
                "type": "text",
                "text": "Be brief.",
                "cache_control": {"type": "ephemeral", "ttl": "1h"},
            }
        ],
    },
    "gpt-5.2": {
        "reasoning": {"effort": "medium"},
        "include": ["reasoning.encrypted_content"],
        "store": False,
        "max_output_tokens": 100_000,
    },
    "gemini-3.5-flash": {},
    "deepseek-v4-pro": {"max_tokens": 300_000, "temperature": 0.3, "reasoning_effort": "high"},
    "mistral-large": {},
}


@pytest.fixture
def gate(in_process_gate):
    """What an SDK makes of Reeve's output does not depend on the proxy."""
    return in_process_gate.start()


def reads(step):
    return [("read", {"path": f"{step}-é.py"}), ("read", {"path": f"{step}-b.py"})]


def talk(gate, host):
    opening = f"Task {next(_openings)}"
    return Conversation(host.api, host.url, gate, host.model, opening, **SETTINGS[host.model])


def take_turns(conversation, provider, first, turns, start=0, **options):
    for step, host in enumerate(turns, start):
        provider.script(first.model, error(503))
        provider.script(host.model, host.says(f"Step {step}.", reads(step)))
        try:
            read = conversation.step(**options)
        finally:
            assert host.refusals == []
        assert (read.text, read.calls) == (f"Step {step}.", reads(step))
        history = provider.seen[-1].history
        assert history.calls == [call for earlier in range(step) for call in reads(earlier)]
        assert history.results == [f"Text of {arguments['path']}" for _, arguments in history.calls]


@pytest.mark.parametrize("requested", SETTINGS)
def test_conversation_moves_to_any_host_and_back(gate, provider, requested):
    for number, other in enumerate(sorted(set(strict.hosts()) - {requested})):
        hosts = strict.hosts()
        first, second = hosts[requested], hosts[other]
        if first.name == second.name:
            second.issued = first.issued
        gate.configure(
            NO_COOLDOWN | {"chains": {"c": [second.ref]}, "chain_for_model": {first.ref: "c"}}
        )
        conversation, stream = talk(gate, first), bool(number % 2)

        take_turns(conversation, provider, first, [first, second, second, first], stream=stream)
        assert first.own_thoughts_seen >= bool(first.issued), "its own reasoning was dropped"
        conversation.say("Thanks. More?")
        take_turns(conversation, provider, first, [first, second], start=4, stream=not stream)

        if len(second.issued) > 1 and first.name != second.name:
            assert second.own_thoughts_seen == len(second.issued) - 1, second.name
        assert (
            f"sk-{second.name}-secret" in str(provider.seen[-1].headers)
            or first.name == second.name
        )


def test_way_back_holds_after_a_restart_and_in_a_forked_session(gate, home, provider):
    hosts = strict.hosts()
    first, second = hosts["claude-sonnet-4-5"], hosts["MiniMax-M3"]
    chain = {"chains": {"c": [second.ref]}, "chain_for_model": {"*": "c"}}
    gate.configure(chain | NO_COOLDOWN)
    conversation = talk(gate, first)
    take_turns(conversation, provider, first, [second], headers={"x-opencode-session-id": "one"})

    gate.stop()
    gate.start()

    take_turns(conversation, provider, first, [first], 1, headers={"x-opencode-session-id": "fork"})
    assert (home / ".reeve" / "state.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("requested", SETTINGS)
@pytest.mark.parametrize("other", ["MiniMax-M3", "gpt-oss", "grok-4.7"])
def test_fork_is_known_by_the_foreign_turn_in_its_history(gate, provider, requested, other):
    first, second = map(strict.hosts().get, (requested, other))
    gate.configure(
        NO_COOLDOWN | {"chains": {"c": [second.ref]}, "chain_for_model": {first.ref: "c"}}
    )
    conversation, number = talk(gate, first), next(_openings)

    for step, host in enumerate([second, first]):
        headers = {"x-opencode-session-id": f"fork {step} of {number}"}
        take_turns(conversation, provider, first, [host], step, headers=headers)

    assert provider.seen[-1].model == requested
