"""The base class of every step, and the two ways in which a step can end a request early."""

import logging
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from ..dialects import Answer
from ..fallback.attempt import Attempt
from ..fallback.loop import FallbackRequest
from ..ledger.row import Row
from ..transport.messages import HttpRequest, RefusalError

if TYPE_CHECKING:
    from .context import Context

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyntheticResponse:
    """A response that Reeve writes itself, with no model."""

    answer: Answer
    by: str  # the row's `model`
    detail: str
    stays_in_history: bool = False  # a model may later see it as a turn of its own


@dataclass
class InterruptedSendError(Exception):
    """Raised by `around_send` to stop waiting for the model, and answer with `response`."""

    response: SyntheticResponse


@dataclass
class Step:
    """One feature's part in one request. Override the hooks that it needs; any may refuse."""

    # What a fault in a hook does: undo its edits and go on without the step, or refuse the request.
    on_error: ClassVar[Literal["skip", "refuse"]]
    # Whether the three hooks about sending also see Reeve's own requests, such as Raven's.
    sees_own_requests: ClassVar[bool] = False

    ctx: "Context"
    is_skipped: bool = field(default=False, init=False)  # after a fault; `on_finish` still runs

    def applies(self) -> bool:
        """If not, no hook is called."""
        return self.ctx.is_readable

    async def on_request(self) -> SyntheticResponse | None:
        """Read or edit `ctx.request`. A response ends the request, and no model is asked."""
        return None

    def around_send(self, job: FallbackRequest) -> AbstractAsyncContextManager[object]:
        """Held from before the first attempt until after the last."""
        return nullcontext()

    def on_send(self, attempt: Attempt, http: HttpRequest) -> HttpRequest:
        """The last look at the bytes for one target."""
        return http

    def on_attempt(self, attempt: Attempt, row: Row) -> None:
        """An attempt has ended. Its row can still be added to."""

    def on_finish(self) -> None:
        """The request is over, however it went."""

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Applies `on_error` to a hook that is called inside."""
        request, name = self.ctx.request, type(self).__name__
        edits_before = request.edit_count
        try:
            yield
        except RefusalError:
            raise
        except Exception as error:
            logger.exception("Reeve: the step %s failed", name)
            if self.on_error == "refuse":
                message = f"Reeve failed in {name}, so nothing was sent. Its log has the cause."
                raise RefusalError(500, f"a fault in Reeve ({name})", message) from error
            request.undo_edits(keep=edits_before)
            self.is_skipped = True
            self.ctx.notes.append(f"a fault in Reeve, {name} skipped")
