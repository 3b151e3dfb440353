"""From a Messages API request to the neutral form."""

from typing import Any, Literal

from ...jsonio import Json, dumps, objects
from ..conversation import Conversation, Media, Message, Tool, ToolCall, ToolResult, texts
from ..errors import no_equivalent
from .thinking import THINKING_BLOCKS, effort_of

_CHOICES: dict[str, Literal["none", "required"]] = {
    "any": "required",
    "tool": "required",
    "none": "none",
}


def decode(body: Json) -> Conversation:
    choice = body.get("tool_choice") or {}
    conversation = Conversation(
        tool_choice=_CHOICES.get(choice.get("type", "")),
        forced_tool=choice.get("name"),
        one_call_at_a_time=bool(choice.get("disable_parallel_tool_use")),
        max_output=body.get("max_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        stop=body.get("stop_sequences") or [],
        effort=effort_of(body),
        json_schema=((body.get("output_config") or {}).get("format") or {}).get("schema"),
    )
    conversation.add_instructions(_content(body.get("system")))
    for turn in body["messages"]:
        message = Message("assistant" if turn["role"] == "assistant" else "user")
        message.content = texts(turn["content"])
        for block in objects(turn["content"]):
            if block["type"] == "tool_use":
                message.calls.append(ToolCall(str(block["id"]), block["name"], block.get("input")))
            elif block["type"] == "tool_result":
                content, failed = _content(block.get("content")), bool(block.get("is_error"))
                message.results.append(ToolResult.of(block["tool_use_id"], content, failed))
            else:
                message.content += _block(block)
        conversation.add(message)
    return conversation


def tools_of(body: Json) -> list[Tool]:
    tools = objects(body.get("tools"))
    for tool in [*tools, *objects(body.get("mcp_servers"))]:
        if tool.get("type") not in (None, "custom"):
            raise no_equivalent(f"a tool of type {tool['type']}")
    return [Tool.of(tool, tool.get("input_schema")) for tool in tools]


def _content(content: Any) -> list[str | Media]:
    return texts(content) + [part for block in objects(content) for part in _block(block)]


def _block(block: Json) -> list[str | Media]:
    kind, source = block["type"], block.get("source")
    if kind in THINKING_BLOCKS:
        return []
    if kind == "text":
        return texts(block["text"])
    if kind not in ("image", "document") or not isinstance(source, dict):
        return [dumps(block).decode()]  # such as a server tool's result: any model can read that
    if source["type"] == "base64":
        return [Media(source["media_type"], data=source["data"], name=block.get("title"))]
    if source["type"] in ("text", "content"):
        return _content(source.get("data") or source.get("content"))
    return [Media.at(source.get("url", ""), "image/jpeg" if kind == "image" else "application/pdf")]
