"""Reeve in mitmproxy's own terms: marks, comments, a content view, and saved flows explained."""

import asyncio
import logging

from mitmproxy import contentviews, ctx, http

from ..dialects import Dialect, Request, dialect_of_path
from ..jsonio import as_object
from ..opencode.caller import Caller
from ..pipeline.context import Context
from ..providers.registry import OWN_PROVIDER
from ..transport.inflating import TooLargeError, inflate
from .prompt_analysis import PromptAnalyzer
from .rendering import request_text, response_text

logger = logging.getLogger(__name__)

_ANALYSIS = "reeve_anatomy"
_SHOWS_HEADERS, _SHOWS_BODIES = 2, 3  # mitmdump's flow_detail


def is_watched() -> bool:
    """Whether anything shows or saves flows. If not, no stream is kept, nor prompt analysed."""
    return bool(
        ctx.master.addons.get("view") is not None
        or ctx.options.save_stream_file
        or ctx.options.hardump
        or getattr(ctx.options, "flow_detail", 0) >= _SHOWS_BODIES
    )


def shows_headers() -> bool:
    return is_watched() or getattr(ctx.options, "flow_detail", 0) >= _SHOWS_HEADERS


class Inspector:
    """Comments on flows: live ones by their rows, and saved ones by their bodies."""

    def __init__(self) -> None:
        self._analyzer = PromptAnalyzer()
        self._one_at_a_time = asyncio.Lock()

    async def annotate(self, flow: http.HTTPFlow, context: Context) -> None:
        rows, request, fell_back = context.rows, context.request, bool(context.fallback_rows)
        redirects = [
            f"{redirect.tool}: {redirect.route}" for row in rows for redirect in row.redirects
        ]
        attempts = (
            " ".join(filter(None, (f"{row.provider}/{row.model}", row.status, row.detail)))
            for row in rows
        )
        if fell_back or redirects or len(rows) > 1 or any(row.detail for row in rows):
            flow.comment = "; ".join([" > ".join(attempts), *redirects, f"reeve show {context.id}"])
        if fell_back or redirects:
            flow.marked = ":twisted_rightwards_arrows:" if fell_back else ":bird:"
        if context.is_readable and rows and rows[-1].provider != OWN_PROVIDER and is_watched():
            last = rows[-1]
            tokens = (last.tokens.prompt, last.tokens.cache_read) if last.tokens else None
            session = last.session if last.kind != "title" else None
            turn = request, session, f"{last.provider}/{last.model}", tokens
            async with self._one_at_a_time:
                flow.metadata[_ANALYSIS] = await asyncio.to_thread(self._analyzer.describe, *turn)

    def explain(self, flow: http.HTTPFlow) -> None:
        """For a flow that is read from a file."""
        dialect, request = _read(flow)
        if dialect is None or request is None:
            return
        caller = Caller(flow.request.headers, request)
        reader = dialect.read_response(_content(flow.response) if flow.response else b"")
        usage = reader.usage
        tokens = (usage.prompt, usage.cache_read) if usage else None
        session = caller.session if caller.kind != "title" else None
        lines = [f"{caller.kind} of {caller.session or 'a client'}, for {request.model}"]
        lines += [flow.comment] if flow.comment else []
        lines += [f"calls: {', '.join(call.name for call in reader.calls)}"] if reader.calls else []
        lines += flow.metadata.get(_ANALYSIS) or self._analyzer.describe(
            request, session, request.model or "", tokens
        )
        logger.info("Reeve: %s", "\n    ".join(lines))


class ConversationView(contentviews.Contentview):
    name = "Conversation"

    def prettify(self, data: bytes, metadata: contentviews.Metadata) -> str:
        flow = metadata.flow
        dialect, request = _read(flow) if isinstance(flow, http.HTTPFlow) else (None, None)
        if flow is None or dialect is None or request is None:
            raise ValueError("This is no request to a model.")
        if isinstance(metadata.http_message, http.Response):
            return response_text(dialect.read_response(data)) or data.decode(errors="replace")
        return "\n".join([*flow.metadata.get(_ANALYSIS, ()), request_text(request)])

    def render_priority(self, data: bytes, metadata: contentviews.Metadata) -> float:
        flow = metadata.flow
        return 2 if isinstance(flow, http.HTTPFlow) and data and _read(flow)[1] else -1


def _read(flow: http.HTTPFlow) -> tuple[Dialect | None, Request | None]:
    dialect = dialect_of_path(flow.request.path)
    body = as_object(_content(flow.request)) if dialect else None
    request = dialect.request(body, flow.request.path) if dialect and body else None
    return dialect, request if request and request.model else None


def _content(message: http.Message) -> bytes:
    """mitmproxy's own decoding has no limit."""
    raw = message.raw_content or b""
    try:
        return inflate(raw, message.headers.get("content-encoding", ""))
    except (TooLargeError, ValueError):
        return raw
