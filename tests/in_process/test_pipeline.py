"""A new step or row consumer is one line, and a fault in one costs what it says."""

import re

import pytest

from opencode_reeve.exchange import exchange, steps
from opencode_reeve.fallback.router import Router
from opencode_reeve.pipeline.step import Step
from opencode_reeve.transport.messages import RefusalError
from tests.support.client import ACME
from tests.support.in_process import Client
from tests.support.mitmdump import ROOT
from tests.support.provider import error, says
from tests.support.wire import CHAT, session_headers

pytestmark = pytest.mark.anyio

CHAIN = {"chains": {"c": ["acme/two"]}, "chain_for_model": {"acme/one": "c"}}
LONG = "".join(f"src/m{n // 10}.py:{n + 1}:needle = {'x' * 200}\n" for n in range(100))


@pytest.fixture
def add_steps(monkeypatch):
    def add(*kinds):
        def with_them(ctx, gate, config):
            return [*(kind(ctx) for kind in kinds), *steps.steps_for(ctx, gate, config)]

        monkeypatch.setattr(exchange, "steps_for", with_them)

    return add


@pytest.fixture
async def gate(gates, provider):
    gates.configure(**CHAIN)
    provider.script("one", error(429))
    provider.script(None, says("Hi"))
    return await gates.start()


def step_from_the_docs():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"Step": Step}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    return names["HideCodename"]


def forget_fault(log):
    assert "injected" in log.getvalue()
    log.truncate(0)


async def test_documented_step_covers_every_target_and_ravens_model(
    gates, gate, provider, add_steps
):
    gates.files.configure({"model": "acme/cheap"}, gates.files.raven_file)
    await gate.read_files()
    add_steps(step_from_the_docs())
    history = CHAT.tool_use("bash", {"command": "rg -n needle"}, LONG)

    response = await gates.post(gate, "s", text="Fix Bluebird", history=history)

    assert (response.status, provider.models_requested) == (200, ["cheap", "one", "two"])
    assert all(b"Fix the project" in seen.raw for seen in provider.seen)
    assert not any(b"Bluebird" in seen.raw for seen in provider.seen)


async def test_skipped_step_is_undone_and_the_rest_still_works(
    gates, gate, provider, add_steps, log
):
    class Faulty(Step):
        on_error = "skip"

        async def on_request(self):
            self.ctx.request.set_text(next(self.ctx.request.text_parts()), "Half done")
            raise ValueError("injected")

        def on_send(self, attempt, http):
            return http.with_body(b"{}")

    add_steps(step_from_the_docs(), Faulty)

    response = await gates.post(gate, "s", text="Fix Bluebird")

    assert (response.status, provider.models_requested) == (200, ["one", "two"])
    assert all(b"Fix the project" in seen.raw for seen in provider.seen)
    assert gates.files.rows(2)[1]["detail"] == "a fault in Reeve, Faulty skipped"
    forget_fault(log)


@pytest.mark.parametrize("hook", ["on_request", "around_send", "on_send"])
async def test_fault_in_a_step_that_refuses_sends_nothing(
    gates, gate, provider, add_steps, log, hook
):
    def fail(*arguments):
        raise ValueError("injected")

    add_steps(type("Guard", (Step,), {"on_error": "refuse", hook: fail}))

    response = await gates.post(gate, "s")

    assert (response.status >= 500, provider.seen) == (True, [])
    assert gates.files.rows(1)[0]["detail"].startswith("a fault in Reeve")
    forget_fault(log)


async def test_step_can_refuse_a_body_that_reeve_cannot_parse(gates, gate, provider, add_steps):
    class OnlyReadable(Step):
        on_error = "refuse"

        def applies(self):
            return not self.ctx.is_readable

        async def on_request(self):
            raise RefusalError(400, "unreadable", "No.")

    add_steps(OnlyReadable)
    client = Client()

    await gates.serve(gate, ACME + CHAT.path("one"), session_headers("s"), b"{Bluebird", client)

    assert (client.status, provider.seen) == (400, [])


async def test_fault_in_routing_keeps_the_steps_edits(
    gates, gate, provider, add_steps, monkeypatch, log
):
    add_steps(step_from_the_docs())
    monkeypatch.setattr(Router, "route", lambda *arguments: int("injected"))

    response = await gates.post(gate, "s", text="Fix Bluebird")

    assert (response.status, provider.models_requested) == (429, ["one"])
    assert b"Bluebird" not in provider.seen[0].raw
    forget_fault(log)


async def test_every_consumer_gets_every_row_whatever_another_does(gates, gate, monkeypatch, log):
    exported = []

    def consumers(gate):
        added = [lambda row, ctx: int("injected"), lambda row, ctx: exported.append(row.model)]
        return added + steps.row_consumers(gate)

    monkeypatch.setattr(exchange, "row_consumers", consumers)

    assert (await gates.post(gate, "s")).status == 200
    assert exported == [row["model"] for row in gates.files.rows(2)] == ["one", "two"]
    forget_fault(log)


def test_each_step_says_what_its_failure_does():
    kinds = [kind for kind in vars(steps).values() if kind in Step.__subclasses__()]

    assert {kind.on_error for kind in kinds} == {"skip", "refuse"}
