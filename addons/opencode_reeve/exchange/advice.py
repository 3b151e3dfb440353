"""What to tell a user whose model has no chain."""

from pathlib import Path


def chain_example(config_file: Path, provider: str = "anthropic", model: str | None = None) -> str:
    model = model or ("claude-haiku-4-5" if provider == "anthropic" else "ANOTHER-MODEL")
    return (
        f"To fall back on another model, put this in {config_file}\n"
        f'  {{ "chains": {{ "backup": ["{provider}/{model}"] }},\n'
        f'    "chain_for_model": {{ "{provider}/*": "backup" }}\n'
        "  }"
    )
