from typing import Any

from ...jsonio import Json
from ..conversation import (
    Conversation,
    Media,
    Message,
    Tool,
    ToolCall,
    ToolResult,
    UntranslatableError,
    texts,
)
from ..openai_common import read_choice, read_format, read_tools


def decode(body: Json) -> Conversation:
    conversation = Conversation(
        max_output=body.get("max_output_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        effort=(body.get("reasoning") or {}).get("effort"),
        json_schema=read_format((body.get("text") or {}).get("format")),
    )
    read_choice(conversation, body)
    conversation.add_instructions(texts(body.get("instructions")))
    given = body.get("input") or []
    items: list[Any] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        kind, role = item.get("type"), item.get("role")
        if kind == "function_call":
            call = ToolCall(str(item["call_id"]), item["name"], item.get("arguments"))
            conversation.add(Message("assistant", calls=[call]))
        elif kind == "function_call_output":
            conversation.add(
                Message("user", results=[ToolResult.of(item["call_id"], _content(item["output"]))])
            )
        elif role in ("system", "developer"):
            conversation.add_instructions(_content(item["content"]))
        elif role in ("user", "assistant"):
            conversation.add(Message(role, _content(item["content"])))
        elif kind != "reasoning":
            raise UntranslatableError(f"a {kind} item exists only in its own API")
    return conversation


def tools_of(body: Json) -> list[Tool]:
    if body.get("background") or body.get("prompt"):
        raise UntranslatableError("`background` and `prompt` exist only in its own API")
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
