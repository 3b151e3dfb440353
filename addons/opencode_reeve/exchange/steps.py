"""The two lists that make up the pipeline. docs/architecture.md shows how to add to them."""

from ..app.config import Config
from ..app.gate import Gate
from ..crew.admission import AdmitSubagent
from ..crew.agent_names import NameAgent
from ..crew.history import EditCrewHistory
from ..crew.permissions import CheckCrewPermissions
from ..crew.tracking import TrackSubagent
from ..limits.enforcement import EnforceBudgets
from ..pipeline.context import Context, RowConsumer
from ..pipeline.step import Step
from ..raven.search_subagent import AnswerSearchSubagent, RecogniseSearchSubagent
from ..raven.step import CondenseSearches
from .advice import AdviseOnChains
from .commands import AnswerRavenCommand
from .masking import MaskCredentials
from .signatures import TrackSignatures


def steps_for(ctx: Context, gate: Gate, config: Config) -> list[Step]:
    """In the order in which they run."""
    return [
        NameAgent(ctx, gate.agent_names),
        TrackSignatures(ctx, gate.store),
        AnswerRavenCommand(ctx, gate, config.raven),
        RecogniseSearchSubagent(ctx, gate.raven),
        TrackSubagent(ctx, gate.subagents, gate.agent_names),
        CheckCrewPermissions(ctx),
        AdmitSubagent(ctx, gate.subagents),
        EnforceBudgets(ctx, gate.budgets, gate.estimates),
        AnswerSearchSubagent(ctx, gate.raven, config.raven),
        CondenseSearches(ctx, gate.raven, config.raven),
        EditCrewHistory(ctx, gate.subagents, gate.store),
        MaskCredentials(ctx),
        AdviseOnChains(ctx, gate),
    ]


def row_consumers(gate: Gate) -> list[RowConsumer]:
    """Each gets every finished row, on the event loop, and so must not block."""
    return [
        lambda row, ctx: gate.ledger.record(row),
        lambda row, ctx: gate.budgets.spend(row.cost_usd, ctx.root_session),
        lambda row, ctx: gate.subagents.add_cost(row, ctx.charged_subagents),
        lambda row, ctx: gate.totals_of(ctx.caller.run).add(row, row.n in ctx.fallback_rows),
    ]
