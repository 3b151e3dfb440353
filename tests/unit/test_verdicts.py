import json
import time
from email.utils import formatdate

import pytest

from opencode_reeve.config.fallback import Policy
from opencode_reeve.dialects import CHAT, ApiError
from opencode_reeve.fallback.cooldowns import Cooldowns
from opencode_reeve.fallback.targets import Target
from opencode_reeve.fallback.verdicts import Action, Failure, judge
from opencode_reeve.providers.credentials import Credential
from tests.support import recordings

KEY = Credential("client", "sk-secret")


def verdict(status, body=None, headers=None, **more):
    text = body if isinstance(body, str) else json.dumps({"error": body})
    return judge(status, ApiError.from_body(text.encode()), headers or {}, KEY, **more)


@pytest.mark.parametrize(
    ("status", "body", "action"),
    [
        (429, {"message": "请求过多", "code": "1302"}, Action.COOL_TARGET),
        (429, {"message": "余额不足", "code": "1113"}, Action.COOL_CREDENTIAL),
        (429, {"type": "insufficient_quota"}, Action.COOL_CREDENTIAL),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            Action.COOL_CREDENTIAL,
        ),
        (400, {"message": "Your credit balance is too low"}, Action.COOL_CREDENTIAL),
        (401, {"type": "ModelError"}, Action.COOL_TARGET),
        (413, {"code": "rate_limit_exceeded"}, Action.NEXT),
        (403, {"message": "Your input was flagged"}, Action.CLIENT),
        (502, "<html>Bad gateway</html>", Action.COOL_TARGET),
        (400, {"message": "Invalid value 429 for rate limit"}, Action.CLIENT),
        (307, "", Action.CLIENT),
        (200, {"type": "overloaded_error"}, Action.COOL_TARGET),
        (200, {"code": "context_length_exceeded"}, Action.LARGER_WINDOW),
        (200, {"type": "invalid_request_error"}, Action.CLIENT),
    ],
)
def test_body_is_judged_before_status(status, body, action):
    assert verdict(status, body).action is action


def test_user_can_add_statuses():
    assert verdict(422, also_retried=[422]).action is Action.COOL_TARGET


@recordings.needs_recordings
def test_recorded_errors():
    expected = {
        "context-overflow": Action.LARGER_WINDOW,
        "-bad-": Action.COOL_CREDENTIAL,
        "unknown-model": Action.COOL_TARGET,
        "429": Action.COOL_TARGET,
        "tool-use-failed": Action.NEXT,
        "unsupported": Action.NEXT,
        "": Action.CLIENT,
    }
    for file in recordings.FILES:
        recorded = recordings.load(file)
        if recorded["status"] != 200:
            action = next(action for word, action in expected.items() if word in file.name)
            assert verdict(recorded["status"], recorded["body"]).action is action, file.name


def test_wait_hints():
    assert verdict(429, headers={"retry-after": "7"}).wait_seconds == 7
    assert verdict(429, headers={"retry-after": "1", "retry-after-ms": "0"}).wait_seconds == 1
    assert verdict(429, headers={"retry-after-ms": "1500"}).wait_seconds == 1.5
    assert verdict(429, {"details": [{"retryDelay": "48s"}]}).wait_seconds == 48
    assert (
        60
        < verdict(429, headers={"retry-after": formatdate(time.time() + 120)}).wait_seconds
        <= 120
    )
    assert verdict(429, headers={"retry-after": "soon"}).wait_seconds is None


def test_reason_quotes_neither_key_nor_prompt():
    body = {"message": "Bad key sk-secret in 'my prompt'", "code": "sk-secret", "type": "my prompt"}

    assert verdict(401, body).reason == "key refused"


def test_cooldowns_are_capped_never_shortened_and_tried_soonest_first():
    now = [0.0]
    cooldowns, policy = Cooldowns(lambda: now[0]), Policy()
    a, b, c = (Target("p", name, CHAT, "u", KEY) for name in "abc")
    for target, seconds in ((a, 561_635), (a, 1), (b, 30), (c, 20)):
        cooldowns.failed(target, Failure("r", Action.COOL_TARGET, seconds), policy)

    assert cooldowns.order([a, b, c], None, policy) == [c, b, a]
    now[0] = 3599
    assert cooldowns.order([a, b, c], None, policy) == [b, c, a]
    now[0] = 3601
    assert cooldowns.order([a, b, c], None, policy) == [a, b, c]


def test_session_may_stay_on_its_fallback_for_good():
    cooldowns, policy = Cooldowns(), Policy(restore_primary_after_cooldown=False)
    a, b = (Target("p", name, CHAT, "u", KEY) for name in "ab")

    cooldowns.served("s", a, b)

    assert [cooldowns.order([a, b], session, policy)[0] for session in ("s", "other")] == [b, a]
