"""The models of Reeve's own port."""

import json

import openai
import pytest

from tests.support import catalog, sdks
from tests.support.provider import error, json_reply, says
from tests.support.wire import CHAT

TIERS = ["reeve/pro", "reeve/standard", "reeve/flash", "reeve/multimodal", "reeve/free"]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
GEMINI, BLIND = "google/gemini-3.5-flash", "deepseek/deepseek-flash"


def post(gate, model, content="Hello", headers=None):
    with gate.client(proxy=None) as http:
        body = CHAT.request(model, text=content)
        return http.post(f"{gate.url}/v1/chat/completions", json=body, headers=headers)


def test_with_no_file_the_tiers_come_from_the_catalog_and_the_keys(new_gate, home, provider):
    keys = {"ANTHROPIC_API_KEY": "sk-a", "DEEPSEEK_API_KEY": "sk-d", "OPENROUTER_API_KEY": "sk-a"}
    gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}", env=keys).start()
    provider.script(None, error(529))
    provider.script("deepseek-v4-pro", says("Hi"))

    with gate.client(proxy=None) as http:
        listed = http.get(f"{gate.url}/v1/models").json()["data"]

    assert {model["id"]: model["targets"] for model in listed} == {
        "reeve/pro": ["anthropic/claude-opus-5-5", "deepseek/deepseek-v4-pro"],
        "reeve/standard": ["anthropic/claude-sonnet-4-5", "deepseek/deepseek-v4-pro"],
        "reeve/flash": ["anthropic/claude-haiku-4-5", BLIND],
        "reeve/multimodal": ["anthropic/claude-sonnet-4-5"],
        "reeve/free": [],
    }
    assert "reeve/pro: anthropic/claude-opus-5-5, deepseek/deepseek-v4-pro" in gate.banner
    assert sdks.ask(CHAT, gate.url, None, "reeve/pro").text == "Hi"
    assert [(row["asked"], row["chain"]) for row in gate.rows(2)] == [
        ("reeve/pro", "reasoning")
    ] * 2
    assert "client-secret" not in str([seen.headers for seen in provider.seen])
    refused = post(gate, "free")
    assert (refused.status_code, len(provider.seen)) == (424, 2)
    assert "may train on your prompts" in refused.text


@pytest.mark.parametrize("stream", [True, False])
def test_each_sdk_can_use_a_tier(world, provider, api, stream):
    world.settings(chains={"standard": [GEMINI]})
    provider.script(None, says("Hi", [("read", {"path": "a"})]))

    read = sdks.ask(api, world.url, None, "standard", stream=stream, tools=["read"])

    assert (read.text, read.calls) == ("Hi", [("read", {"path": "a"})])


def test_what_a_name_stands_for(world, provider):
    chains = {name: [f"acme/{name}"] for name in ("reasoning", "standard", "mine", "rest")}
    mapping = {"reeve/standard": "mine", "reeve/own": "mine"}
    world.settings(chains=chains, chain_for_model=mapping, default_chain="rest")
    provider.script(None, says("Hi"))

    for name in ("pro", "reeve/standard", "own", "mine", "flash", "gpt-4o", "acme/direct"):
        post(world, name).raise_for_status()

    assert provider.models_asked == ["reasoning", "mine", "mine", "mine", "rest", "rest", "direct"]
    assert [post(world, it).status_code for it in ("reeve/por", "reeve/free")] == [404, 424]
    with openai.OpenAI(base_url=f"{world.url}/v1", api_key="none") as client:
        assert [model.id for model in client.models.list()] == [*TIERS, "reeve/own"]


def test_unknown_tier_gets_a_404_that_lists_the_tiers(world, api):
    world.settings(chains={"standard": [GEMINI]})

    with pytest.raises(sdks.ERRORS, match=f"404.*{', '.join(TIERS)}"):
        sdks.ask(api, world.url, None, "standrad")

    assert [(row["provider"], row["code"]) for row in world.rows(1)] == [("reeve", 404)]


def test_chains_of_the_users_own_keep_other_providers_out(world, provider):
    world.settings(chains={"standard": [BLIND]})

    assert '\\"reasoning\\": [' in post(world, "pro").text
    assert "takes no image input" in post(world, "standard", [IMAGE]).text
    assert provider.seen == []


@pytest.mark.parametrize(
    ("replies", "status", "words"),
    [
        ([error(429, retry_after="0.2"), error(401)], 429, "rate limit"),
        ([error(500), error(402)], 503, "server error"),
        ([error(401), error(402)], 424, "out of credit"),
        ([error(401), error(400, "Bad schema, sk-google-secret")], 400, "Bad schema, REDACTED"),
        ([error(400, "prompt is too long")] * 2, 400, "context_length_exceeded"),
    ],
)
def test_tiers_error_is_retryable_only_if_waiting_helps(world, provider, replies, status, words):
    world.settings(chains={"standard": ["anthropic/claude-haiku-4-5", GEMINI]})
    provider.script(None, *replies)

    reply = post(world, "standard")

    assert (reply.status_code, set(reply.json())) == (status, {"error"})
    assert words in reply.text
    assert ("retry-after" in reply.headers) == (status == 429)
    assert status != 424 or reply.headers["x-should-retry"] == "false"


def test_overflow_in_a_tier_moves_only_to_a_larger_window(world, provider):
    world.settings(chains={"standard": ["deepseek/tiny", "groq/gpt-oss", GEMINI]})
    provider.script(None, error(400, "maximum context length"))

    assert "context_length_exceeded" in post(world, "standard").text
    assert provider.models_asked == ["tiny", "gpt-oss"]


def test_image_sends_that_request_alone_to_vision(world, provider):
    chains = {"reasoning": [BLIND], "vision": [GEMINI], "standard": ["openai/gpt-5.2"]}
    world.settings(chains=chains)
    provider.script(None, says("Hi"))
    session = {"x-opencode-session-id": "ses_image"}

    for model, content in (("pro", "Hi"), ("pro", [IMAGE]), ("pro", "Hi"), ("standard", [IMAGE])):
        post(world, model, content, session).raise_for_status()

    assert [row["chain"] for row in world.rows(4)] == [
        "reasoning",
        "vision",
        "reasoning",
        "standard",
    ]
    sent = provider.seen[1].body["contents"][0]["parts"]
    assert sent == [{"inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="}}]


def test_image_that_the_asked_model_cannot_see_goes_on_to_vision(world, provider):
    world.settings(chains={"c": ["groq/gpt-oss"], "vision": [GEMINI]}, chain_for_model={BLIND: "c"})
    provider.script(None, says("A cat."))
    provider.script("deepseek-flash", error(400, "Invalid content"))

    with world.client() as http:
        body = CHAT.request("deepseek-flash", text=[IMAGE])
        assert "A cat." in http.post("https://api.deepseek.com/chat/completions", json=body).text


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
def test_foreign_host_or_origin_is_refused(world, gate, provider, headers, upstream):
    provider.script(None, json_reply({}))
    if "host" in headers and not upstream:
        headers = {"host": f"0x7f.1:{provider.port}"}  # no name of Reeve's, and still on loopback
    gate = world if upstream else gate

    with gate.client(proxy=None) as http:
        assert http.get(f"{gate.url}/v1/models", headers=headers).status_code == 403
    assert post(gate, "standard", headers=headers).status_code == 403
    assert provider.seen == []


def test_tier_is_reached_under_any_of_reeves_names_and_through_the_proxy(world, provider):
    world.settings(chains={"standard": [GEMINI]})
    provider.script(None, says("Hi"))

    assert sdks.ask(CHAT, world.url, world.url, "standard").text == "Hi"
    assert (
        sdks.ask(CHAT, world.url.replace("127.0.0.1", "localhost"), None, "standard").text == "Hi"
    )
    assert post(world, "standard", headers={"origin": world.url}).status_code == 200


@pytest.mark.parametrize("content", [b"{", b"[]", json.dumps({"messages": []}).encode()])
def test_unreadable_request_to_a_tier_gets_a_400(world, content):
    with world.client(proxy=None) as http:
        reply = http.post(f"{world.url}/v1/chat/completions", content=content)

    assert (reply.status_code, '"model\\"' in reply.text) == (400, True)
