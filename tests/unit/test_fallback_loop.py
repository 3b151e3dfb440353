"""The fallback loop at the client's timeout, and with a fault in Reeve itself."""

import asyncio
import json
import ssl
from dataclasses import replace

from multidict import CIMultiDict

from opencode_reeve.config.fallback import FallbackSettings
from opencode_reeve.dialects import CHAT
from opencode_reeve.fallback.cooldowns import Cooldowns
from opencode_reeve.fallback.deadlines import ClientTimeout
from opencode_reeve.fallback.loop import FallbackLoop, FallbackRequest
from opencode_reeve.fallback.targets import Route, Target
from opencode_reeve.providers.credentials import NO_CREDENTIAL
from opencode_reeve.providers.network import Network
from opencode_reeve.transport.messages import HttpRequest
from opencode_reeve.transport.upstream import Upstream
from tests.support import wire
from tests.support.in_process import Client
from tests.support.provider import HANG, ScriptedResponse, error, says


def run_loop(provider, models, cooldowns=None, timeout_seconds=None):
    def build(target):
        assert target.model != "faulty"
        body = json.dumps(wire.CHAT.request(target.model)).encode()
        return HttpRequest(provider.url + wire.CHAT.config_path, CIMultiDict(), body)

    async def run():
        upstream = Upstream(Network(lambda host: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
        timeout = timeout_seconds and ClientTimeout(
            asyncio.get_running_loop().time(), timeout_seconds
        )
        timed = replace(job, timeout=timeout)
        loop = FallbackLoop(timed, upstream, cooldowns or Cooldowns(), FallbackSettings())
        await loop.run(lambda attempt: build(attempt.target), lambda attempt: None)
        await upstream.close()

    targets = [Target("p", model, CHAT, provider.url, NO_CREDENTIAL) for model in models]
    job = FallbackRequest(Route(targets[0], targets), build, Client())
    asyncio.run(run())
    return job.client


def test_held_reply_is_let_through_before_the_client_would_give_up(provider):
    stream = wire.CHAT.stream("Hi")
    provider.script("a", ScriptedResponse([*stream.head, 1, *stream.output, *stream.tail]))

    assert run_loop(provider, "ab", timeout_seconds=0.5).body == stream.body
    assert provider.models_requested == ["a"]


def test_silence_ends_in_an_error_and_the_retry_starts_further_on(provider):
    provider.script("a", ScriptedResponse([HANG]))
    provider.script("b", says("Hi"))
    cooldowns = Cooldowns()

    assert [run_loop(provider, "ab", cooldowns, 0.5).status for _ in range(2)] == [502, 200]
    assert provider.models_requested == ["a", "b"]


def test_fault_in_reeve_costs_only_that_target(provider, caplog):
    provider.script("a", error(429))
    provider.script("b", says("Hi"))

    assert run_loop(provider, ["a", "faulty", "b"]).status == 200
    assert "AssertionError" in caplog.text
