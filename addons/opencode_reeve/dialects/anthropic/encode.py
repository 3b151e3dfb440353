"""From the neutral form to a Messages API request."""

from ...jsonio import Json
from ..capabilities import Capabilities, SavedReasoning
from ..conversation import Conversation, Media, Message, Tool, ToolResult, present, texts
from .thinking import set_effort

# The API requires `max_tokens`. These apply if the client gave none.
_USUAL_CAP = 32_000
_UNKNOWN_MODEL_CAP = 8192


def encode(conversation: Conversation, capabilities: Capabilities, saved: SavedReasoning) -> Json:
    system = list(map(_block, conversation.system))
    messages: list[Json] = [
        {"role": message.role, "content": _blocks(message, saved)}
        for message in conversation.messages
    ]
    # Unlike the other APIs, this one caches only where it is told to.
    for block in (*system[-1:], messages[-1]["content"][-1]):
        block["cache_control"] = {"type": "ephemeral"}
    default_cap = _USUAL_CAP if capabilities.output_limit else _UNKNOWN_MODEL_CAP
    cap = conversation.max_output or default_cap
    schema = conversation.json_schema
    body = {"messages": messages, "max_tokens": cap, "stream": conversation.stream} | present(
        system=system,
        temperature=conversation.temperature and min(conversation.temperature, 1),
        top_p=conversation.top_p if conversation.temperature is None else None,  # never both
        stop_sequences=conversation.stop,
        output_config={"format": {"type": "json_schema", "schema": schema}} if schema else None,
        **_tools(conversation),
    )
    capabilities.cap(body, "max_tokens")
    set_effort(body, conversation.effort, capabilities)
    return body


def _tools(conversation: Conversation) -> Json:
    if not conversation.tools:
        return {}
    kind = {"required": "any", None: "auto", "none": "none"}[conversation.tool_choice]
    choice: Json = {"type": "tool" if conversation.forced_tool else kind}
    choice |= present(name=conversation.forced_tool)
    if conversation.one_call_at_a_time and kind != "none":
        choice["disable_parallel_tool_use"] = True
    return {"tools": list(map(declared, conversation.tools)), "tool_choice": choice}


def declared(tool: Tool) -> Json:
    return tool.declaration("input_schema")


def _blocks(message: Message, saved: SavedReasoning) -> list[Json]:
    if message.role == "user":
        return [*map(_result, message.results), *map(_block, message.content)]
    reasoning = saved(message.calls[0].id) if message.calls else None
    blocks = list(reasoning["blocks"]) if reasoning else []
    blocks += [_block(part) for part in message.content if isinstance(part, str)]
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.as_object}
        for call in message.calls
    ]


def _result(result: ToolResult) -> Json:
    content = [*map(_block, [*texts(result.text), *result.media])] if result.media else result.text
    block = {"type": "tool_result", "tool_use_id": result.id, "content": content or "(empty)"}
    return block | {"is_error": True} if result.is_error else block


def _block(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.mime, "data": part.data}
    return {
        "type": "image" if part.modality == "image" else "document",
        "source": {"type": "url", "url": part.url} if part.url else source,
    }
