"""Made-up ledgers."""

import json
import random
from datetime import UTC, datetime, timedelta

MODELS = [
    ("anthropic", "claude-sonnet-5-5"),
    ("deepseek", "deepseek-v4-pro"),
    ("openai", "gpt-6-luna"),
]


def row(minutes_ago=0, **fields):
    ts = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat(timespec="milliseconds")
    tokens = {"input": 40, "cache_read": 60, "cache_write": 0, "output": 20, "reasoning": 0}
    usual = {"v": 1, "ts": ts.replace("+00:00", "Z"), "req": "r", "n": 1, "session": "ses_1"}
    usual |= {"parent": None, "agent": "build", "kind": "turn", "asked": "p/m", "chain": "standard"}
    usual |= {"provider": "p", "model": "m", "dialect": "chat", "key": "client", "status": "ok"}
    usual |= {"code": 200, "detail": None, "first_output_ms": 500, "latency_ms": 1000}
    return usual | {"tokens": tokens, "cost_usd": 0.01, "tools": [], "redirects": []} | fields


def write(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as out:
        out.writelines((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def busy(count, days):
    """`count` rows over `days`, in sessions of 50, of which one in 25 is an error."""
    dice = random.Random(1)
    for number in range(count):
        provider, model = dice.choice(MODELS)
        fields = {
            "req": f"{number:016x}",
            "session": f"ses_{number // 50:026}",
            "provider": provider,
        }
        fields |= {"model": model, "asked": f"{provider}/{model}", "tools": ["read"]}
        fields |= {"agent": dice.choice(["build", "executor", "scout"])}
        fields |= {
            "latency_ms": round(dice.lognormvariate(8, 0.6)),
            "cost_usd": round(dice.random() / 20, 6),
        }
        if dice.random() < 0.04:
            fields |= {
                "status": "error",
                "code": 429,
                "detail": "rate limit",
                "tokens": None,
                "cost_usd": None,
            }
        elif dice.random() < 0.5:
            fields["saved"] = {"bytes": 900, "tokens": 4000, "usd": 0.002, "repeats": 0}
        yield row((count - number) / count * days * 1440, **fields)
