"""Whether a request is one to a model."""

from dataclasses import dataclass

from ..dialects import Dialect, Request, dialect_of_path
from ..jsonio import as_object
from ..opencode.plugin_report import Origin
from ..transport.inflating import MAX_PARSED_BYTES
from ..transport.messages import HttpRequest


@dataclass(frozen=True)
class Incoming:
    """A request to a model, as it arrived."""

    dialect: Dialect
    sent: HttpRequest  # as the client sent it
    request: Request | None  # None if its body cannot be read
    to_reeve: bool = False  # sent to Reeve's own port, for a tier
    connection: str = ""  # the client's
    origin: Origin | None = None  # as the plugin tells it


def recognise(
    path: str, sent: HttpRequest, content: bytes, to_reeve: bool, origin: Origin | None = None
) -> Incoming | None:
    """`content` is the body, decompressed.

    None for the rest of what an agent's shell sends, such as a POST to its app's /messages.
    """
    dialect = dialect_of_path(path)
    if dialect is None:
        return None
    body = as_object(content) if len(content) <= MAX_PARSED_BYTES else None
    request = dialect.request(body, path, content) if body is not None else None
    has_model = request is not None and request.model is not None
    if to_reeve or origin or "x-opencode-session-id" in sent.headers:
        to_model = True
    elif dialect.sure_path_end.search(path.partition("?")[0]):
        to_model = request is None or has_model or any(request.text_parts())
    else:
        to_model = request is not None and has_model and any(request.text_parts())
    readable = request if has_model else None
    return Incoming(dialect, sent, readable, to_reeve, origin=origin) if to_model else None
