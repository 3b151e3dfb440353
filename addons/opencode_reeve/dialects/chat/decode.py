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
    stop, thinking = body.get("stop"), body.get("thinking") or {}
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    conversation = Conversation(
        max_output=body.get("max_completion_tokens") or body.get("max_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        stop=[stop] if isinstance(stop, str) else stop or [],
        effort=effort or {"enabled": "medium", "disabled": "none"}.get(thinking.get("type", "")),
        json_schema=read_format(body.get("response_format")),
    )
    read_choice(conversation, body)
    for message in body["messages"]:
        role, content = message["role"], _content(message.get("content"))
        if role == "tool":
            conversation.add(
                Message("user", results=[ToolResult.of(message["tool_call_id"], content)])
            )
        elif role == "assistant":
            calls = [
                ToolCall(
                    str(call.get("id")), call["function"]["name"], call["function"].get("arguments")
                )
                for call in message.get("tool_calls") or ()
            ]
            conversation.add(Message("assistant", content + texts(message.get("refusal")), calls))
        elif role in ("system", "developer"):
            conversation.add_instructions(content)
        else:
            conversation.add(Message("user", content))
    return conversation


def tools_of(body: Json) -> list[Tool]:
    if (body.get("n") or 1) != 1 or body.get("functions"):
        raise UntranslatableError("`n` and `functions` exist only in its own API")
    return read_tools(body.get("tools"))


def _content(content: Any) -> list[str | Media]:
    if not isinstance(content, list):
        return texts(content)
    parts: list[str | Media] = []
    for part in content:
        kind = part.get("type")
        inner = part.get(kind)
        if kind in ("image_url", "video_url"):
            url = inner if isinstance(inner, str) else inner["url"]
            parts.append(Media.at(url, "image/jpeg" if kind == "image_url" else "video/mp4"))
        elif kind == "file":
            parts.append(
                Media.at(inner.get("file_data") or "", "application/pdf", inner.get("filename"))
            )
        elif kind == "document_url":
            parts.append(Media.at(inner, "application/pdf"))
        elif kind == "input_audio":
            parts.append(Media(f"audio/{inner['format']}", data=inner["data"]))
        elif kind in ("text", "refusal"):
            parts += texts(inner)
    return parts
