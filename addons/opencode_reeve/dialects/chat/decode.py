"""From a chat completions request to the neutral form."""

from typing import Any

from ...jsonio import Json
from ..conversation import Conversation, Media, Message, Tool, ToolCall, ToolResult, texts
from ..errors import no_equivalent
from ..openai_common import read_settings, read_tools

_THINKING_EFFORTS = {"enabled": "medium", "disabled": "none"}


def decode(body: Json) -> Conversation:
    stop, thinking = body.get("stop"), body.get("thinking") or {}
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    conversation = read_settings(body, body.get("response_format"))
    conversation.max_output = body.get("max_completion_tokens") or body.get("max_tokens")
    conversation.stop = [stop] if isinstance(stop, str) else stop or []
    conversation.effort = effort or _THINKING_EFFORTS.get(thinking.get("type", ""))
    for message in body["messages"]:
        role, content = message["role"], _content(message.get("content"))
        if role == "tool":
            result = ToolResult.of(message["tool_call_id"], content)
            conversation.add(Message("user", results=[result]))
        elif role == "assistant":
            calls = [_call(call) for call in message.get("tool_calls") or ()]
            conversation.add(Message("assistant", content + texts(message.get("refusal")), calls))
        elif role in ("system", "developer"):
            conversation.add_instructions(content)
        else:
            conversation.add(Message("user", content))
    return conversation


def tools_of(body: Json) -> list[Tool]:
    if (body.get("n") or 1) != 1 or body.get("functions"):
        raise no_equivalent("`functions`" if body.get("functions") else "`n`")
    return read_tools(body.get("tools"))


def _call(call: Json) -> ToolCall:
    function = call["function"]
    return ToolCall(str(call.get("id")), function["name"], function.get("arguments"))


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
            url = inner.get("file_data") or ""
            parts.append(Media.at(url, "application/pdf", inner.get("filename")))
        elif kind == "document_url":
            parts.append(Media.at(inner, "application/pdf"))
        elif kind == "input_audio":
            parts.append(Media(f"audio/{inner['format']}", data=inner["data"]))
        elif kind in ("text", "refusal"):
            parts += texts(inner)
    return parts
