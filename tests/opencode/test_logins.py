"""Whatever the user signs in with, the provider gets from the gate what it gets from opencode."""

import json
import time

import pytest

from tests.support.provider import ScriptedResponse, error, says
from tests.support.user import MODEL
from tests.support.wire import RESPONSES

TOKEN = "made-up-access-token"
# The body's length changes with the tool that Raven offers. The gate asks for a plain response.
DIFFERS = ("content-length", "content-encoding", "accept-encoding", "connection")
DIFFERS += ("b3", "traceparent")  # new for each request


def sign_in(user, name, method):
    login = {"type": "oauth", "access": TOKEN, "refresh": TOKEN}
    login["expires"] = int(time.time() + 3600) * 1000
    if user.opencode.version == "v1":
        user.write("~/.local/share/opencode/auth.json", {name: login | {"accountId": "acct"}})
        return
    value = login | {"methodID": method, "metadata": {"accountID": "acct"}}
    stored = {"id": "cred_1", "integrationID": name, "label": "me", "active": True, "value": value}
    program = [user.opencode.binary]
    user.reeve("auth", "import", "--standalone", typed=json.dumps([stored]), program=program)


def heads_with_and_without(user, provider, model, **options):
    heads = []
    for ask in (user.ask_plainly, user.ask):
        provider.seen.clear()
        output = ask(model=model, **options)
        posts = [seen for seen in provider.seen if seen.method == "POST"]
        assert posts, output
        seen = posts[-1]
        headers = {k: v for k, v in seen.headers.items() if k not in DIFFERS and "ses_" not in v}
        heads.append((seen.path, headers, "All done." in output))
    return heads


@pytest.mark.parametrize("model", [MODEL, "anthropic/claude-sonnet-4-5", "google/gemini-2.5-pro"])
def test_api_key(shared, provider, model):
    provider.script(None, says("All done."))

    plain, through = heads_with_and_without(shared, provider, model)

    assert through == plain
    assert [row["status"] for row in shared.rows()] == ["ok"]


@pytest.mark.parametrize(
    ("name", "method"), [("openai", "chatgpt-browser"), ("github-copilot", "device")]
)
def test_subscription(user, provider, name, method):
    sign_in(user, name, method)
    stream = ScriptedResponse(RESPONSES.stream("All done.").events)
    provider.script(None, lambda seen: stream if seen.method == "POST" else error(404))

    plain, through = heads_with_and_without(
        user, provider, f"{name}/gpt-5.6-luna", status=None, OPENAI_API_KEY=None
    )

    assert through == plain
    assert through[1]["authorization"] == f"Bearer {TOKEN}"
    assert [(row["status"], row["cost_usd"]) for row in user.rows()] == [("ok", None)]


def test_api_that_reeve_does_not_read_passes_by(user, provider):
    provider.script(None, error(403))
    env = {"AWS_BEARER_TOKEN_BEDROCK": TOKEN, "AWS_REGION": "us-east-1"}

    plain, through = heads_with_and_without(
        user, provider, "amazon-bedrock/amazon.nova-pro-v1:0", status=None, **env
    )

    assert through == plain
    assert user.rows() == []


def test_providers_redirect_is_followed_with_the_key(shared, provider):
    moved = ScriptedResponse([b""], 307, {"location": "/new/chat/completions"})
    provider.script(None, lambda seen: says("All done.")(seen) if "/new/" in seen.path else moved)

    plain, through = heads_with_and_without(shared, provider, MODEL)

    assert through == plain
    assert (through[0], through[2]) == ("/new/chat/completions", True)
