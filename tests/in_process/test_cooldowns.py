import subprocess
import sys

import pytest

from opencode_reeve.config.fallback import FallbackSettings
from opencode_reeve.dialects import CHAT
from opencode_reeve.fallback.cooldowns import Cooldowns
from opencode_reeve.fallback.failures import Action, Failure
from opencode_reeve.fallback.targets import Target
from opencode_reeve.providers.credentials import Credential
from opencode_reeve.state.table import SharedTable
from tests.support.provider import error, says

pytestmark = pytest.mark.anyio

KEY = Credential("client", "sk-secret")


async def test_cooldown_holds_for_its_key_in_every_gate_until_one_clears_it(gates, provider):
    gates.configure(chains={"c": ["acme/two"]}, chain_for_model={"acme/one": "c"})
    first, second = await gates.start(), await gates.start()
    provider.script("one", error(429), says("Hi"))
    provider.script("two", says("Hi"))

    await gates.post(first)
    await first.sync()
    await gates.post(second)
    await gates.post(await gates.start())
    await gates.post(second, key="sk-another-secret")
    assert provider.models_requested == ["one", "two", "two", "two", "one"]

    second.cooldowns.clear(*second.cooldowns.current())
    await second.sync()
    await gates.post(first)
    assert provider.models_requested[-1] == "one"
    assert b"secret" not in b"".join(it.read_bytes() for it in gates.home.glob("state.db*"))


async def test_shorter_cooldown_of_another_gate_does_not_end_one_early(gates):
    first, second = await gates.start(), await gates.start()
    target = Target("p", "m", CHAT, "u", KEY)

    first.cooldowns.failed(target, Failure("long", Action.COOL_TARGET, 600), FallbackSettings())
    second.cooldowns.failed(target, Failure("short", Action.COOL_TARGET, 5), FallbackSettings())
    await gates.sync()

    assert [it.cooldowns.of(target).reason for it in (first, second)] == ["long", "long"]


async def test_free_models_failures_add_up_across_gates(gates):
    started = [await gates.start() for _ in range(3)]
    target = Target("p", "m", CHAT, "u", KEY, in_free_pool=True)

    for gate in started:
        gate.cooldowns.failed(target, Failure("r", Action.NEXT), FallbackSettings())
        await gates.sync()

    cooldown = started[0].cooldowns.of_free_model("p/m")
    assert (cooldown.failures, cooldown.until) == (3, gates.clock.now + 600)


def test_free_models_success_leaves_a_key_out_of_credit():
    cooldowns = Cooldowns()
    paid, free = (Target("p", name, CHAT, "u", KEY) for name in ("m", "m:free"))
    cooldowns.failed(paid, Failure("out of credit", Action.COOL_CREDENTIAL), FallbackSettings())

    cooldowns.succeeded(free, was_cooling=True)
    assert cooldowns.of(paid).reason == "out of credit"
    cooldowns.succeeded(paid, was_cooling=True)
    assert cooldowns.of(paid) is None


def test_key_has_the_same_identity_in_another_process():
    code = (
        "from opencode_reeve.fallback.targets import *;"
        "print(Target('p', 'm', None, 'u', Credential('other name', 'sk-secret')).account)"
    )

    printed = subprocess.check_output([sys.executable, "-c", code], text=True)

    assert printed.strip() == str(Target("p", "m", CHAT, "u", KEY).account)


def test_edit_made_during_a_read_outlasts_that_read():
    table = SharedTable()
    table.put("cleared by another", 1)
    edits = table.edits
    table.put("new", 2)
    table.put("cleared here", None)

    table.adopt({"cleared here": 3, "of another": 4}, edits)

    assert dict(table.entries) == {"new": 2, "of another": 4}
