from typing import Any

from ...jsonio import Json, dumps, objects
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
from .thinking import THINKING_BLOCKS, effort_of

_CHOICES = {"any": "required", "tool": "required", "none": "none"}


def decode(body: Json) -> Conversation:
    choice = body.get("tool_choice") or {}
    tool_choice: Any = _CHOICES.get(choice.get("type", ""))
    conversation = Conversation(
        tool_choice=tool_choice,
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
    for said in body["messages"]:
        message = Message(
            "assistant" if said["role"] == "assistant" else "user", texts(said["content"])
        )
        for block in objects(said["content"]):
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
            raise UntranslatableError(f"a tool of type {tool['type']} exists only in its own API")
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
