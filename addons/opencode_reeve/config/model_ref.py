"""How opencode and Reeve's settings name a model."""

from typing import NamedTuple


class ModelRef(NamedTuple):
    """`provider/model`. The model's id may hold more slashes, as at OpenRouter."""

    provider: str
    model: str

    @classmethod
    def parse(cls, text: str) -> "ModelRef":
        """A part that is missing is empty."""
        provider, _, model = text.partition("/")
        return cls(provider, model)

    @property
    def is_complete(self) -> bool:
        return bool(self.provider and self.model)
