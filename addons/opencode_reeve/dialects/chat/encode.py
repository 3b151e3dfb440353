from ...jsonio import Json
from ..capabilities import Capabilities, SavedReasoning
from ..conversation import Conversation, Media, Message, Tool, present


def encode(
    conversation: Conversation, capabilities: Capabilities, saved_reasoning: SavedReasoning
) -> Json:
    messages: list[Json] = []
    if conversation.system:
        messages.append({"role": "system", "content": "\n\n".join(conversation.system)})
    for message in conversation.messages:
        messages += (
            _user(message) if message.role == "user" else [_assistant(message, saved_reasoning)]
        )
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
        **_tools(conversation),
    )


def declared(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _tools(conversation: Conversation) -> Json:
    if not conversation.tools:
        return {}
    forced = {"type": "function", "function": {"name": conversation.forced_tool}}
    return {
        "tools": list(map(declared, conversation.tools)),
        "tool_choice": forced if conversation.forced_tool else conversation.tool_choice,
        "parallel_tool_calls": False if conversation.one_call_at_a_time else None,
    }


def _format(schema: Json | None) -> Json | None:
    if not schema:
        return None if schema is None else {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _assistant(message: Message, saved_reasoning: SavedReasoning) -> Json:
    text = "\n\n".join(part for part in message.content if isinstance(part, str))
    if not message.calls:
        return {"role": "assistant", "content": text}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.as_text},
        }
        for call in message.calls
    ]
    said = {"role": "assistant", "content": text or None, "tool_calls": calls}
    return said | (saved_reasoning(message.calls[0].id) or {})


def _user(message: Message) -> list[Json]:
    messages: list[Json] = []
    content: list[str | Media] = []
    for result in message.results:
        # A tool message holds only text, so what else the tool gave follows as the user's.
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
    return {
        "type": "file",
        "file": {"filename": part.name or "document.pdf", "file_data": part.as_url},
    }


def _mark_for_cache(message: Json) -> None:
    if not message["content"]:
        return
    if isinstance(message["content"], str):
        message["content"] = [_part(message["content"])]
    message["content"][-1]["cache_control"] = {"type": "ephemeral"}
