"""From the neutral form to a chat completions request."""

from ...jsonio import Json
from ..capabilities import Capabilities, SavedReasoning
from ..conversation import Conversation, Media, Message, Tool, ToolCall, present
from ..openai_common import write_tools


def encode(conversation: Conversation, capabilities: Capabilities, saved: SavedReasoning) -> Json:
    messages: list[Json] = []
    if conversation.system:
        messages.append({"role": "system", "content": "\n\n".join(conversation.system)})
    for message in conversation.messages:
        messages += _user(message) if message.role == "user" else [_assistant(message, saved)]
    if capabilities.cache_markers != "none":
        for marked in (messages[0], messages[-1]):
            _mark_for_cache(marked)
    return {"messages": messages, "stream": conversation.stream} | present(
        stream_options={"include_usage": True} if conversation.stream else None,
        max_tokens=conversation.max_output,
        temperature=conversation.temperature,
        top_p=conversation.top_p,
        stop=conversation.stop[:4],
        reasoning_effort=capabilities.effort_near(conversation.effort),
        response_format=_format(conversation.json_schema),
        **write_tools(conversation, declared, {"function": {"name": conversation.forced_tool}}),
    )


def declared(tool: Tool) -> Json:
    return {"type": "function", "function": tool.declaration("parameters")}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.as_text}
    return {"id": call.id, "type": "function", "function": function}


def _format(schema: Json | None) -> Json | None:
    if not schema:
        return None if schema is None else {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _assistant(message: Message, saved: SavedReasoning) -> Json:
    text = "\n\n".join(part for part in message.content if isinstance(part, str))
    if not message.calls:
        return {"role": "assistant", "content": text}
    calls = list(map(_call, message.calls))
    turn = {"role": "assistant", "content": text or None, "tool_calls": calls}
    return turn | (saved(message.calls[0].id) or {})


def _user(message: Message) -> list[Json]:
    messages: list[Json] = []
    content: list[str | Media] = []
    for result in message.results:
        # A tool message holds only text, so attachments follow in a user message.
        text = result.text or ("See the attachment." if result.media else "")
        messages.append({"role": "tool", "tool_call_id": result.id, "content": text})
        content += ["Attached by the tool call above:", *result.media] if result.media else []
    content += message.content
    if any(isinstance(part, Media) for part in content):
        messages.append({"role": "user", "content": list(map(_part, content))})
    elif content:
        messages.append({"role": "user", "content": "\n\n".join(map(str, content))})
    return messages


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.modality == "image":
        return {"type": "image_url", "image_url": {"url": part.as_url}}
    file = {"filename": part.name or "document.pdf", "file_data": part.as_url}
    return {"type": "file", "file": file}


def _mark_for_cache(message: Json) -> None:
    if not message["content"]:
        return
    if isinstance(message["content"], str):
        message["content"] = [_part(message["content"])]
    message["content"][-1]["cache_control"] = {"type": "ephemeral"}
