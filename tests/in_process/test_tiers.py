"""The models of Reeve's own port."""

import json

import pytest

from tests.support.client import KEYS, post_to_tier
from tests.support.provider import error, says
from tests.support.wire import CHAT

TIERS = ["reeve/pro", "reeve/standard", "reeve/flash", "reeve/multimodal", "reeve/free"]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
SEEING, BLIND = "google/gemini-3.5-flash", "deepseek/deepseek-flash"


def listed_models(gate):
    with gate.client(headers={"authorization": f"Bearer {gate.key}"}) as http:
        return http.get(f"{gate.url}/v1/models").json()["data"]


def test_with_no_file_the_tiers_come_from_the_catalog_and_the_keys(
    in_process_gate, monkeypatch, provider
):
    for name in KEYS.keys() - {"ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENROUTER_API_KEY", KEYS["ANTHROPIC_API_KEY"])  # so not OpenRouter's
    gate = in_process_gate.start()
    provider.script(None, error(529))
    provider.script("deepseek-v4-pro", says("Hi"))

    assert {model["id"]: model["targets"] for model in listed_models(gate)} == {
        "reeve/pro": ["anthropic/claude-opus-5-5", "deepseek/deepseek-v4-pro"],
        "reeve/standard": ["anthropic/claude-sonnet-4-5", "deepseek/deepseek-v4-pro"],
        "reeve/flash": ["anthropic/claude-haiku-4-5", BLIND],
        "reeve/multimodal": ["anthropic/claude-sonnet-4-5"],
        "reeve/free": [],
    }
    assert '"Hi"' in post_to_tier(gate, "reeve/pro").text
    assert [(row["asked"], row["chain"]) for row in gate.rows(2)] == [
        ("reeve/pro", "reasoning")
    ] * 2
    assert "client-secret" not in str([seen.headers for seen in provider.seen])
    refused = post_to_tier(gate, "free")
    assert (refused.status_code, len(provider.seen)) == (424, 2)
    assert "may train on your prompts" in refused.text


def test_what_a_name_stands_for(gate, provider):
    chains = {name: [f"acme/{name}"] for name in ("reasoning", "standard", "mine", "rest")}
    mapping = {"reeve/standard": "mine", "reeve/own": "mine"}
    gate.configure({"chains": chains, "chain_for_model": mapping, "default_chain": "rest"})
    provider.script(None, says("Hi"))

    for name in ("pro", "reeve/standard", "own", "mine", "flash", "gpt-4o", "acme/direct"):
        post_to_tier(gate, name).raise_for_status()

    assert provider.models_requested == [
        "reasoning",
        "mine",
        "mine",
        "mine",
        "rest",
        "rest",
        "direct",
    ]
    assert [post_to_tier(gate, name).status_code for name in ("reeve/por", "reeve/free")] == [
        404,
        424,
    ]
    assert [model["id"] for model in listed_models(gate)] == [*TIERS, "reeve/own"]


def test_chains_of_the_users_own_keep_other_providers_out(gate, provider):
    gate.configure({"chains": {"standard": [BLIND]}})

    assert '\\"reasoning\\": [' in post_to_tier(gate, "pro").text
    assert "takes no image input" in post_to_tier(gate, "standard", [IMAGE]).text
    assert provider.seen == []


@pytest.mark.parametrize(
    ("responses", "status", "words"),
    [
        ([error(429, retry_after="0.2"), error(401)], 429, "rate limit"),
        ([error(500), error(402)], 503, "server error"),
        ([error(401), error(402)], 424, "out of credit"),
        ([error(401), error(400, "Bad schema, sk-google-secret")], 400, "Bad schema, REDACTED"),
        ([error(400, "prompt is too long")] * 2, 400, "context_length_exceeded"),
    ],
)
def test_tiers_error_is_retryable_only_if_waiting_helps(gate, provider, responses, status, words):
    gate.configure({"chains": {"standard": ["anthropic/claude-haiku-4-5", SEEING]}})
    provider.script(None, *responses)

    response = post_to_tier(gate, "standard")

    assert (response.status_code, set(response.json())) == (status, {"error"})
    assert words in response.text
    assert ("retry-after" in response.headers) == (status == 429)
    assert status != 424 or response.headers["x-should-retry"] == "false"


def test_overflow_in_a_tier_moves_only_to_a_larger_window(gate, provider):
    gate.configure({"chains": {"standard": ["deepseek/tiny", "groq/gpt-oss", SEEING]}})
    provider.script(None, error(400, "maximum context length"))

    assert "context_length_exceeded" in post_to_tier(gate, "standard").text
    assert provider.models_requested == ["tiny", "gpt-oss"]


def test_image_sends_that_request_alone_to_vision(gate, provider):
    chains = {"reasoning": [BLIND], "vision": [SEEING], "standard": ["openai/gpt-5.2"]}
    gate.configure({"chains": chains})
    provider.script(None, says("Hi"))
    session = {"x-opencode-session-id": "ses_image"}

    for model, content in (("pro", "Hi"), ("pro", [IMAGE]), ("pro", "Hi"), ("standard", [IMAGE])):
        post_to_tier(gate, model, content, session).raise_for_status()

    assert [row["chain"] for row in gate.rows(4)] == [
        "reasoning",
        "vision",
        "reasoning",
        "standard",
    ]
    sent = provider.seen[1].body["contents"][0]["parts"]
    assert sent == [{"inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="}}]


def test_image_that_the_requested_model_cannot_see_goes_on_to_vision(gate, provider):
    gate.configure(
        {"chains": {"c": ["groq/gpt-oss"], "vision": [SEEING]}, "chain_for_model": {BLIND: "c"}}
    )
    provider.script(None, says("A cat."))
    provider.script("deepseek-flash", error(400, "Invalid content"))

    with gate.client() as http:
        body = CHAT.request("deepseek-flash", text=[IMAGE])
        assert "A cat." in http.post("https://api.deepseek.com/chat/completions", json=body).text


@pytest.mark.parametrize("content", [b"{", b"[]", json.dumps({"messages": []}).encode()])
def test_unreadable_request_to_a_tier_gets_a_400(gate, content):
    with gate.client(headers={"authorization": f"Bearer {gate.key}"}) as http:
        response = http.post(f"{gate.url}/v1/chat/completions", content=content)

    assert (response.status_code, '"model\\"' in response.text) == (400, True)
