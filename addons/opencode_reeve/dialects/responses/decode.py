"""From a Responses API request to the neutral form."""

from typing import Any

from ...jsonio import Json
from ..conversation import Conversation, Media, Message, Tool, ToolCall, ToolResult, texts
from ..errors import no_equivalent
from ..openai_common import read_settings, read_tools


def decode(body: Json) -> Conversation:
    conversation = read_settings(body, (body.get("text") or {}).get("format"))
    conversation.max_output = body.get("max_output_tokens")
    conversation.effort = (body.get("reasoning") or {}).get("effort")
    conversation.add_instructions(texts(body.get("instructions")))
    given = body.get("input") or []
    items: list[Any] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        kind, role = item.get("type"), item.get("role")
        if kind == "function_call":
            call = ToolCall(str(item["call_id"]), item["name"], item.get("arguments"))
            conversation.add(Message("assistant", calls=[call]))
        elif kind == "function_call_output":
            result = ToolResult.of(item["call_id"], _content(item["output"]))
            conversation.add(Message("user", results=[result]))
        elif role in ("system", "developer"):
            conversation.add_instructions(_content(item["content"]))
        elif role in ("user", "assistant"):
            conversation.add(Message(role, _content(item["content"])))
        elif kind != "reasoning":
            raise no_equivalent(f"a {kind} item")
    return conversation


def tools_of(body: Json) -> list[Tool]:
    if body.get("background") or body.get("prompt"):
        raise no_equivalent("`background`" if body.get("background") else "`prompt`")
    return read_tools(body.get("tools"))


def _content(content: Any) -> list[str | Media]:
    if not isinstance(content, list):
        return texts(content)
    parts: list[str | Media] = []
    for part in content:
        if part.get("type") == "input_image":
            parts.append(Media.at(part.get("image_url") or "", "image/jpeg"))
        elif part.get("type") == "input_file":
            url = part.get("file_data") or part.get("file_url") or ""
            parts.append(Media.at(url, "application/pdf", part.get("filename")))
        else:
            parts += texts(part.get("text") or part.get("refusal"))
    return parts
