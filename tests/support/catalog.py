"""A small catalog in the form of models.dev's. Its prices are made up."""

import json


def model(price=10, *, sees=("text", "image", "pdf"), window=200_000, cap=8192, **more):
    return {
        "tool_call": True,
        "release_date": "2026-10-01",
        "cost": {"input": price / 5, "output": price},
        "limit": {"context": window, "output": cap},
        "modalities": {"input": list(sees), "output": ["text"]},
    } | more


def thinks(*efforts):
    option = {"type": "effort", "values": efforts} if efforts else {"type": "budget_tokens"}
    return {"reasoning": True, "reasoning_options": [option]}


_TEXT = ("text",)
PROVIDERS = {
    "anthropic": {
        "claude-opus-5-5": model(
            20, family="claude-opus", temperature=False, **thinks("low", "high")
        ),
        "claude-sonnet-4-5": model(15, family="claude-sonnet", cap=64_000, **thinks()),
        "claude-haiku-4-5": model(5, family="claude-haiku", **thinks()),
    },
    "openai": {"gpt-5.2": model(temperature=False, cap=128_000, **thinks("low", "medium", "high"))},
    "google": {"gemini-3.5-flash": model(cap=65_536, **thinks("low", "high"))},
    "deepseek": {
        "deepseek-v4-pro": model(2, sees=_TEXT, cap=384_000, family="deepseek", **thinks("high")),
        "deepseek-flash": model(0.5, sees=_TEXT, family="deepseek-flash"),
        "old": model(status="deprecated"),
        "toolless": model(tool_call=False),
        "tiny": model(window=100, status="beta"),
    },
    "groq": {"gpt-oss": model(sees=_TEXT, **thinks("low", "high"))},
    "mistral": {"mistral-large": model(reasoning=False)},
    "minimax": {"MiniMax-M3": model(**thinks())},
    "xai": {"grok-4.7": model(**thinks("low", "high"))},
    "opencode": {
        "paid": model(),
        "big-pickle": model(0),
        "gone-free": model(0, status="deprecated"),
    },
    "openrouter": {"lab/listed:free": model(0), "lab/paid": model()},
}


def write(folder):
    entries = {name: {"models": models} for name, models in PROVIDERS.items()}
    entries["acme"] = {
        "api": "https://acme.example.test/v1",
        "env": ["ACME_API_KEY"],
        "models": {"one": model(status="beta")},
    }
    (folder / "catalog.json").write_text(json.dumps(entries))
    return folder / "catalog.json"
