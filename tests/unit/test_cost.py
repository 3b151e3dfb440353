import json

import pytest

from opencode_reeve.dialects import DIALECTS, Usage
from opencode_reeve.opencode.accounts import Account
from opencode_reeve.providers.catalog import Catalog, PriceTier, Rates
from opencode_reeve.providers.prices import cost_usd
from opencode_reeve.providers.registry import Registry

RATES = Rates(input=3, output=15, cache_read=0.3, cache_write=3.75)


def usage_of(dialect, counts):
    reading = DIALECTS[dialect].reader()
    reading.feed(
        json.dumps(
            {"choices": [], "content": [], "usage": counts, "usageMetadata": counts}
        ).encode()
    )
    reading.end()
    return reading.usage


@pytest.mark.parametrize(
    ("dialect", "counts", "usage"),
    [
        (
            "anthropic",
            {
                "input_tokens": 3,
                "cache_creation_input_tokens": 12304,
                "output_tokens": 9,
                "cache_creation": {"ephemeral_1h_input_tokens": 304},
            },
            Usage(input=3, cache_write=12304, output=9, cache_write_1h=304),
        ),
        (
            "gemini",
            {
                "promptTokenCount": 100_000,
                "cachedContentTokenCount": 90_000,
                "candidatesTokenCount": 923,
                "thoughtsTokenCount": 785,
                "toolUsePromptTokenCount": 5,
            },
            Usage(input=10_005, cache_read=90_000, output=1708, reasoning=785),
        ),
        (
            "responses",
            {
                "input_tokens": 100_000,
                "input_tokens_details": {"cached_tokens": 90_000},
                "output_tokens": 50,
                "output_tokens_details": {"reasoning_tokens": 40},
            },
            Usage(input=10_000, cache_read=90_000, output=50, reasoning=40),
        ),
        (
            "chat",
            {
                "prompt_tokens": 100,
                "completion_tokens": 1,
                "prompt_tokens_details": {"cached_tokens": 90, "cache_write_tokens": 90},
            },
            Usage(input=0, cache_read=90, cache_write=90, output=1),
        ),
        (
            "chat",
            {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45},
            Usage(input=10, output=35, reasoning=30),
        ),
        (
            "chat",
            {
                "prompt_tokens": 1,
                "cost": 0.25,
                "is_byok": True,
                "cost_details": {"upstream_inference_cost": 5},
            },
            Usage(input=1, reported_usd=5.25),
        ),
        ("chat", None, None),
        ("chat", {"prompt_tokens": 0, "completion_tokens": 0}, None),
    ],
)
def test_tokens_fall_into_buckets_once(dialect, counts, usage):
    assert usage_of(dialect, counts) == usage


@pytest.mark.parametrize(
    ("usage", "rates", "millionths"),
    [
        (Usage(10, 100, 1000, 20, reasoning=5), RATES, 30 + 30 + 3750 + 300),
        (Usage(cache_write=1000, cache_write_1h=400), RATES, 600 * 3.75 + 400 * 6),
        (Usage(cache_read=10), Rates(input=2, output=4), 20),
        (Usage(output=10, reasoning=4), Rates(input=1, output=2, reasoning=5), 12 + 20),
        (
            Usage(60, 41, output=1),
            Rates(1, 2, 0.5, tiers=[Rates(2, 4, 1, tier=PriceTier(100))]),
            120 + 41 + 4,
        ),
        (Usage(100, output=1), Rates(1, 2, tiers=[Rates(2, 4, tier=PriceTier(100))]), 102),
        (Usage(200_001), Rates(1, 2, context_over_200k=Rates(2, 4)), 400_002),
        (Usage(10, reported_usd=0.000007), RATES, 7),
    ],
)
def test_cost(usage, rates, millionths):
    assert cost_usd(usage, rates) == pytest.approx(millionths / 1e6)


def test_unknown_cost_is_not_zero():
    free = {"models": {"m": {"cost": {"input": 0, "output": 0}}}}
    registry = Registry(
        Catalog(json.dumps({"zai-coding-plan": free, "zai": free}).encode()), {}, {}
    )

    def cost(provider, model):
        return cost_usd(Usage(10), registry.rates(provider, registry.model(provider, model)))

    assert [cost("zai-coding-plan", "m"), cost("zai", "unlisted"), cost("zai", "m")] == [
        None,
        None,
        0,
    ]
    assert cost_usd(None, RATES) is None


def test_price_in_opencodes_config_counts():
    account = Account(models={"m": {"cost": {"input": 1, "output": 2}}})

    assert Registry(Catalog(), {"own": account}, {}).model("own", "m").cost == Rates(1, 2)
