"""A request or a response of any API, as a conversation to read."""

from ..dialects import Request, ResponseReader
from ..jsonio import dumps
from .prompt_analysis import parts_of


def request_text(request: Request) -> str:
    """Raises UntranslatableError."""
    parts = [f"model: {request.model}\ntools: {', '.join(request.tools()) or 'none'}"]
    parts += (f"── {place}\n{text}" for kind, place, text in parts_of(request) if kind != "tools")
    return "\n\n".join(parts)


def response_text(reader: ResponseReader) -> str:
    parts = [
        f"── {name}\n{text}"
        for name, text in (("reasoning", reader.reasoning), ("text", reader.text))
        if text
    ]
    for call in reader.calls:
        whole = call.whole()
        arguments = dumps(whole.arguments).decode() if whole else "".join(call.fragments)
        parts.append(f"── a call of {call.name}\n{arguments}")
    if reader.error:
        parts.append(f"── error\n{reader.error.message}")
    if usage := reader.usage:
        parts.append(
            f"tokens: {usage.input} in, {usage.cache_read} from the cache, {usage.output} out"
        )
    return "\n\n".join(parts)
