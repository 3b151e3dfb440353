"""The tiers at mitmproxy's own port, and who may reach them."""

import openai
import pytest

from tests.support import sdks
from tests.support.provider import json_response, says
from tests.support.wire import CHAT

TIERS = ["reeve/pro", "reeve/standard", "reeve/flash", "reeve/multimodal", "reeve/free"]
SEEING = "google/gemini-3.5-flash"


def post(gate, model, headers):
    """With no key, which this port does not need."""
    with gate.client(proxy=None) as http:
        return http.post(gate.url + CHAT.config_path, json=CHAT.request(model), headers=headers)


@pytest.mark.parametrize("stream", [True, False])
def test_each_sdk_can_use_a_tier(upstream_gate, provider, api, stream):
    upstream_gate.configure({"chains": {"standard": [SEEING]}})
    provider.script(None, says("Hi", [("read", {"path": "a"})]))

    read = sdks.ask(api, upstream_gate.url, None, "standard", stream=stream, tools=["read"])

    assert (read.text, read.calls) == ("Hi", [("read", {"path": "a"})])


def test_unknown_tier_gets_a_404_that_lists_the_tiers(upstream_gate, api):
    upstream_gate.configure({"chains": {"standard": [SEEING]}})

    with pytest.raises(sdks.ERRORS, match=f"404.*{', '.join(TIERS)}"):
        sdks.ask(api, upstream_gate.url, None, "standrad")

    assert [(row["provider"], row["code"]) for row in upstream_gate.rows(1)] == [("reeve", 404)]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example.test"},
        {"origin": "https://site.example.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ],
)
@pytest.mark.parametrize("upstream", [True, False])
def test_foreign_host_or_origin_is_refused(upstream_gate, gate, provider, headers, upstream):
    provider.script(None, json_response({}))
    if "host" in headers and not upstream:
        headers = {"host": f"0x7f.1:{provider.port}"}  # no name of Reeve's, and still on loopback
    gate = upstream_gate if upstream else gate

    with gate.client(proxy=None) as http:
        assert http.get(f"{gate.url}/v1/models", headers=headers).status_code == 403
    assert post(gate, "standard", headers=headers).status_code == 403
    assert provider.seen == []


def test_tier_is_reached_under_any_of_reeves_names_and_through_the_proxy(upstream_gate, provider):
    upstream_gate.configure({"chains": {"standard": [SEEING]}})
    provider.script(None, says("Hi"))

    assert sdks.ask(CHAT, upstream_gate.url, upstream_gate.url, "standard").text == "Hi"
    assert (
        sdks.ask(CHAT, upstream_gate.url.replace("127.0.0.1", "localhost"), None, "standard").text
        == "Hi"
    )
    assert post(upstream_gate, "standard", headers={"origin": upstream_gate.url}).status_code == 200


def test_openais_sdk_lists_the_tiers(upstream_gate):
    upstream_gate.configure(
        {"chains": {"mine": [SEEING]}, "chain_for_model": {"reeve/own": "mine"}}
    )

    with openai.OpenAI(base_url=f"{upstream_gate.url}/v1", api_key="none") as sdk:
        assert [model.id for model in sdk.models.list()] == [*TIERS, "reeve/own"]
