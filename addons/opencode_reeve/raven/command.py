"""`/raven` and `reeve raven`. Everything here blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..config import paths
from ..config.jsonc import ConfigError
from ..config.loading import nearest
from ..config.model_ref import ModelRef
from ..config.problem import ReeveError
from ..config.raven import RavenFile, RavenSettings
from ..config.saving import save_values
from ..dialects.capabilities import EFFORTS
from ..fallback.chains import Chains
from ..ledger.savings import savings
from ..providers.registry import OWN_PROVIDER
from ..upgrading import upgrade_advice
from .model import model_problem

USAGE = """\
on | off         turn Raven on or off
model NAME       set Raven's model: a provider/model, a tier, a chain, or default
effort LEVEL     set that model's reasoning effort, or default
timeout SECONDS  set how long to wait for that model
stats            show what Raven has saved
update           show Reeve's version, and how to upgrade"""

_KEYS = {"model": "model", "effort": "reasoning_effort", "timeout": "timeout"}
# `opencode run` puts an argument with spaces in quotes.
_TYPED = re.compile(r'"?/raven(?:[ \t]+"?([^\n"]{0,200}))?"*')


class CommandError(ReeveError):
    """A mistyped command, or settings that cannot be saved."""


def words_in(typed: str | None) -> list[str] | None:
    """The arguments of `/raven`, or None if the user typed something else."""
    found = _TYPED.fullmatch(typed) if typed else None
    return (found[1] or "").split() if found else None


@dataclass(frozen=True)
class RavenCommand:
    """Shows or changes Raven's settings."""

    settings: RavenSettings
    chains: Chains
    ledger: Path
    session: str | None = None

    def run(self, words: list[str]) -> str:
        """Raises CommandError."""
        verb, values = words[0].lower() if words else "help", words[1:]
        if verb in _KEYS and len(values) == 1:
            _save(_KEYS[verb], self._value(verb, values[0]))
            return f"Raven's {verb} is now {values[0]}."
        if verb not in (known := ("on", "off", "stats", "update", "help", *_KEYS)):
            hint = nearest(verb, known, 0.5)
            raise CommandError(f'Raven has no command "{verb}"{hint}\n\n{USAGE}')
        if values:
            raise CommandError(f"Too many words after `{verb}`.\n\n{USAGE}")
        if verb in ("on", "off"):
            _save("enabled", verb == "on")
            return f"Raven is {verb}."
        if verb == "stats":
            own, total = savings(self.ledger, self.session)
            this_session = f"This session: {own}\n" if self.session else ""
            return f"{this_session}All time: {total}"
        return upgrade_advice() if verb == "update" else f"{self._status()}\n\n{USAGE}"

    def _status(self) -> str:
        settings = self.settings
        model = settings.model or "a small model from the session's provider"
        if settings.model and (problem := model_problem(settings.model, self.chains)):
            model += f", which {problem}, so the default is used"
        return (
            f"Raven is {'on' if settings.enabled else 'off'}. Model: {model}. "
            f"Effort: {settings.reasoning_effort or 'default'}. Timeout: {settings.timeout:g} s."
        )

    def _value(self, verb: str, text: str) -> str | float | None:
        if verb == "timeout":
            if not re.fullmatch(r"\d{1,5}s?", text) or not int(text.removesuffix("s")):
                raise CommandError("The timeout must be a whole number of seconds, 1 or more.")
            return int(text.removesuffix("s"))
        if text == "default":
            return None
        if verb == "effort" and text not in EFFORTS:
            raise CommandError(f"The effort must be one of {', '.join(EFFORTS)} or default.")
        if verb == "model":
            provider = ModelRef.parse(text).provider
            if problem := model_problem(text, self.chains):
                raise CommandError(f"{text} {problem}")
            if "/" in text and provider not in (OWN_PROVIDER, *self.chains.registry.providers):
                raise CommandError(f"In {text}, {self.chains.unknown_provider(provider)}")
        return text


def _save(key: str, value: object) -> None:
    try:
        save_values(paths.raven_file(), RavenFile, {(key,): value})
    except ConfigError as error:
        raise CommandError(f"Nothing was changed. {error}") from error
