"""Chooses a request's targets: its chain's, less those that cannot take it."""

from dataclasses import dataclass, replace
from itertools import islice

from ..config.fallback import FREE_POOL
from ..config.loading import nearest
from ..config.model_ref import ModelRef
from ..dialects import Request
from ..transport.messages import RefusalError
from .chains import Chains, UnusableTargetError
from .free_pool import FreeModelPool
from .skip_reasons import is_too_small, skip_reason
from .targets import Route, Target
from .tiers import TIERS, VISION, tier_names


@dataclass(frozen=True)
class Router:
    """Turns chains into targets, for one requested model."""

    chains: Chains
    free_pool: FreeModelPool
    requested: Target
    from_opencode: bool = False
    request: Request | None = None  # None for one of Reeve's own, which any target can take
    checks_window: bool = True

    def route(self, first: Route | None, extra_fallbacks: list[str]) -> Route:
        """`first`, the requested model, its chain, then the extra ones. Raises RefusalError."""
        requested, extra = self.requested, self.resolve_chain(None, extra_fallbacks)
        if requested.is_tier:
            own = self._of_tier()
        elif name := self.chains.settings.chain_name_for(requested.ref):
            own = self._for_images(self.resolve_chain(name))
        else:
            own = Route(requested, [])
        first = first or Route(requested, [])
        ahead = [target for target in first.targets if target.identity != requested.identity]
        itself = [] if requested.is_tier else [requested]
        targets = _distinct([*ahead, *itself, *own.targets, *extra.targets])
        return Route(requested, targets, first.chain or own.chain, own.skipped + extra.skipped)

    def resolve_chain(self, chain: str | None, refs: list[str] | None = None) -> Route:
        targets, skipped = list[Target](), list[str]()
        for ref in self.chains.by_name[chain].targets if chain and refs is None else refs or ():
            try:
                targets += self._free() if ref == FREE_POOL else self._named(ref)
            except UnusableTargetError as reason:
                skipped += [f"{ref} ({reason})"] if ref != self.requested.ref else []
        return Route(self.requested, _distinct(targets), chain, skipped)

    def _of_tier(self) -> Route:
        route = self._for_images(self.resolve_chain(*self._resolve_alias()))
        if route.targets:
            return route
        if self.checks_window:
            return replace(self, checks_window=False)._of_tier()  # a provider's own count decides
        why = "; ".join(route.skipped) or "it is empty"
        cause = f"no target can take the request: {why}"
        raise RefusalError(424, cause, f"Reeve: in the chain of {self.requested.ref}, {cause}")

    def _resolve_alias(self) -> tuple[str | None, list[str] | None]:
        """The chain, or the targets, that a model's name stands for at Reeve's own port."""
        chains, settings, model = self.chains, self.chains.settings, self.requested.model or ""
        if chain := chains.chain_of_tier(self.requested):
            return chain, None
        if self.requested.ref in TIERS:
            raise RefusalError(424, "the tier has no chain", self._how_to_add_chain())
        provider = chains.registry.providers.get(ModelRef.parse(model).provider)
        if provider and provider.in_use and "/" in model:
            chain = settings.chain_name_for(model)
            return chain, [model, *(settings.chains[chain].targets if chain else ())]
        is_bare = self.request is None or self.request.model == model
        if is_bare and settings.default_chain in settings.chains:
            return settings.default_chain, None
        tiers = tier_names(settings)
        hint = nearest(self.requested.ref[:100], tiers, 0.7) or "."
        unknown = f'Reeve has no tier "{model[:100]}"{hint}'
        raise RefusalError(404, "unknown tier", f"{unknown} The tiers are {', '.join(tiers)}.")

    def _how_to_add_chain(self) -> str:
        chain = TIERS[self.requested.ref]
        example = FREE_POOL if self.requested.ref == "reeve/free" else "provider/model"
        advice = f'add "{chain}": ["{example}"] to "chains" in fallback.jsonc'
        if example == FREE_POOL:
            advice += ". Free models may train on your prompts, so Reeve never adds them by itself"
        elif not self.chains.settings.chains:
            advice = (
                "Reeve found no API key for a provider that you use in opencode. "
                f"Set one, run `reeve setup`, or {advice}"
            )
        return f"Reeve: {self.requested.ref} has no chain: {advice}."

    def _for_images(self, route: Route) -> Route:
        """A request with an image goes to `vision` unless its own chain is known to take images."""
        has_image = self.request and any(media.modality == "image" for media in self.request.media)
        # Derived chains serve only the tiers.
        known = self.chains.by_name if self.requested.is_tier else self.chains.settings.chains
        sees_images = (target.takes_input("image") for target in route.targets)
        if not has_image or VISION not in known or any(sees_images):
            return route
        vision = self.resolve_chain(VISION)
        if route.chain == VISION or not vision.targets:
            return route
        rest = [target for target in route.targets if target not in vision.targets]
        return Route(self.requested, vision.targets + rest, VISION, route.skipped + vision.skipped)

    def _named(self, ref: str) -> list[Target]:
        targets = self.chains.resolve(ref, self.requested)
        if reason := self._skip_reason(targets[0]):
            raise UnusableTargetError(reason)
        return targets

    def _free(self) -> list[Target]:
        settings = self.chains.settings
        most = settings.free.max if settings.free.enabled else 0
        if attempts := settings.policy.max_fallback_attempts:
            most = min(most, max(attempts - 1, 1))  # leave an attempt for a paid target
        candidates = self.free_pool.targets(self.chains, self.requested, self.from_opencode)
        others = (keyed for keyed in candidates if keyed[0].ref != self.requested.ref)
        fitting = (keyed for keyed in others if not self._skip_reason(keyed[0]))
        found = [target for keyed in islice(fitting, most) for target in keyed]
        if not found:
            why = "no free model is known to fit" if most else "it is turned off"
            raise UnusableTargetError(why)
        return found

    def _skip_reason(self, target: Target) -> str | None:
        if self.request is None:
            return None
        if self.checks_window and is_too_small(target, self.request):
            return f"its window of {target.limit.window} tokens is too small"
        return skip_reason(target, self.request, self.requested)


def _distinct(targets: list[Target]) -> list[Target]:
    first: dict[object, Target] = {}
    for target in targets:
        first.setdefault(target.identity, target)
    return list(first.values())
