import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
from hypothesis import given, strategies as st

from opencode_reeve.config.fallback import FallbackSettings, FreeSettings, Policy
from opencode_reeve.dialects import CHAT, ApiError
from opencode_reeve.fallback.cooldowns import Cooldowns
from opencode_reeve.fallback.failures import Action, Failure, classify_error
from opencode_reeve.fallback.targets import Target
from opencode_reeve.providers.credentials import Credential
from tests.support import recordings

KEY = Credential("client", "sk-secret")


def verdict(status, body=None, headers=None, **more):
    text = body if isinstance(body, str) else json.dumps({"error": body})
    return classify_error(status, ApiError.from_body(text.encode()), headers or {}, KEY, **more)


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
        (502, "<html>Bad gateway</html>", Action.COOL_MODEL),
        (400, {"message": "Invalid value 429 for rate limit"}, Action.BAD_REQUEST),
        (307, "", Action.BAD_REQUEST),
        (400, "", Action.LARGER_WINDOW),
        (400, {"metadata": {"raw": "prompt is too long"}}, Action.LARGER_WINDOW),
        (429, {"message": "Rate limit exceeded: free-models-per-day"}, Action.COOL_FREE),
        (403, {"type": "FreeTierError"}, Action.COOL_FREE),
        (401, {"type": "CreditsError"}, Action.COOL_CREDENTIAL),
        (429, {"type": "usage_limit_reached"}, Action.COOL_CREDENTIAL),
        (404, {"message": "No endpoints found that support tool use."}, Action.NEXT),
        (404, {"message": "No endpoints found matching your data policy"}, Action.COOL_TARGET),
        (
            429,
            {"message": "Check your plan and billing", "status": "RESOURCE_EXHAUSTED"},
            Action.COOL_TARGET,
        ),
        (200, {"type": "overloaded_error"}, Action.COOL_MODEL),
        (200, {"code": "context_length_exceeded"}, Action.LARGER_WINDOW),
        (200, {"type": "invalid_request_error"}, Action.BAD_REQUEST),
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
        "": Action.BAD_REQUEST,
    }
    for file in recordings.FILES:
        recorded = recordings.load(file)
        if recorded["status"] != 200:
            action = next(action for word, action in expected.items() if word in file.name)
            assert verdict(recorded["status"], recorded["body"]).action is action, file.name


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        (None, {"retry-after": "7"}, 7),
        (None, {"retry-after": "1", "retry-after-ms": "0"}, 1),
        (None, {"retry-after-ms": "1500"}, 1.5),
        (None, {"retry-after": "soon"}, None),
        ({"details": [{"retryDelay": "48s"}]}, {}, 48),
        ({"resets_in_seconds": 900}, {}, 900),
        ({"message": "Please try again in 9m38.016s. Need more?"}, {}, 578.016),
        ({"message": "Please retry after 20 seconds."}, {}, 20),
        (None, {"x-ratelimit-reset-requests": "2ms", "x-ratelimit-reset-tokens": "6m0s"}, 360),
        (
            None,
            {
                "x-ratelimit-reset-requests": "1h",
                "x-ratelimit-reset-tokens": "2.5s",
                "x-ratelimit-remaining-tokens": "0",
            },
            2.5,
        ),
        (
            {"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "9s"}]},
            {},
            86_400,
        ),
    ],
)
def test_wait_hints(body, headers, seconds):
    assert verdict(429, body, headers).wait_seconds == pytest.approx(seconds)


def test_wait_hints_that_name_a_time():
    then = datetime.now(UTC) + timedelta(seconds=120)
    epoch_ms = {"X-RateLimit-Reset": str(int(then.timestamp() * 1000))}
    verdicts = [
        verdict(429, headers={"retry-after": formatdate(time.time() + 120)}),
        verdict(429, headers={"anthropic-ratelimit-tokens-reset": f"{then:%Y-%m-%dT%H:%M:%SZ}"}),
        verdict(429, headers=epoch_ms),
        verdict(429, {"metadata": {"headers": epoch_ms}}),
    ]

    assert all(60 < it.wait_seconds <= 120 for it in verdicts)


def test_hints_about_another_moment_are_ignored():
    assert verdict(500, headers={"x-ratelimit-reset-tokens": "6m"}).wait_seconds is None
    assert verdict(200, {"type": "server_error"}, {"retry-after": "9"}).wait_seconds is None


@given(st.text("0123456789.smhd :-TZ+e", max_size=40))
def test_any_hint_is_a_wait_or_none(text):
    headers = {"retry-after": text, "x-ratelimit-reset": text}

    assert (verdict(429, {"message": f"retry in {text}"}, headers).wait_seconds or 0) >= 0


def test_reason_quotes_neither_key_nor_prompt():
    body = {"message": "Bad key sk-secret in 'my prompt'", "code": "sk-secret", "type": "my prompt"}

    assert verdict(401, body).reason == "key refused"


def test_cooldowns_are_capped_never_shortened_and_tried_soonest_first():
    now = [0.0]
    cooldowns, policy = Cooldowns(lambda: now[0]), Policy()
    a, b, c = (Target("p", name, CHAT, "u", KEY) for name in "abc")
    for target, seconds in ((a, 561_635), (a, 1), (b, 30), (c, 20)):
        cooldowns.failed(target, Failure("r", Action.COOL_TARGET, seconds), FallbackSettings())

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


def test_free_model_that_relapses_cools_twice_as_long_up_to_the_cap(caplog):
    now = [0.0]
    cooldowns = Cooldowns(lambda: now[0])
    target = Target("p", "m", CHAT, "u", KEY, in_free_pool=True)
    settings = FallbackSettings(free=FreeSettings(cooldown_cap_seconds=2000))

    for fails in [True, True, False, *[True] * 5]:
        if fails:
            cooldowns.failed(target, Failure("r", Action.NEXT), settings)
        else:
            cooldowns.succeeded(target, was_cooling=False)
        now[0] += 5000

    assert [message.split()[-2] for message in caplog.messages] == ["600", "1200", "2000"]
