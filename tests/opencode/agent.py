"""A scripted model for opencode: it makes one call a step, then says it is done."""

from tests.support.provider import says

NEEDLE = ("grep", {"pattern": "@needle"})
FLOOD = ("grep", {"pattern": "flood_"})


def follows(*steps, says=says):
    """Each step is a call, or a list of calls made at once."""

    def respond(seen):
        history = seen.history
        if not history.tools:
            return says("A title")(seen)
        made = 0
        for step in steps:
            calls = step if isinstance(step, list) else [step]
            if len(history.calls) == made:
                return says("Looking.", calls)(seen)
            made += len(calls)
        return says("All done.")(seen)

    return respond


def last_turn(provider):
    return [seen for seen in provider.seen if seen.api and seen.history.tools][-1].history


def routes(gate_or_user):
    return [redirect["route"] for row in gate_or_user.rows() for redirect in row["redirects"]]
