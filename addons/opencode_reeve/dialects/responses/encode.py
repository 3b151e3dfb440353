"""From the neutral form to a Responses API request."""

from ...jsonio import Json
from ..capabilities import Capabilities, SavedReasoning
from ..conversation import Conversation, Media, Message, Tool, ToolResult, present, texts
from ..openai_common import write_tools


def encode(conversation: Conversation, capabilities: Capabilities, saved: SavedReasoning) -> Json:
    items: list[Json] = []
    for message in conversation.messages:
        items += _user(message) if message.role == "user" else _assistant(message, saved)
    effort = capabilities.effort_near(conversation.effort)
    return {"input": items, "stream": conversation.stream, "store": False} | present(
        instructions="\n\n".join(conversation.system),
        max_output_tokens=conversation.max_output and max(conversation.max_output, 16),
        temperature=conversation.temperature,
        top_p=conversation.top_p,
        reasoning={"effort": effort, "summary": "auto"} if effort else None,
        include=["reasoning.encrypted_content"] if effort or capabilities.reasons else None,
        text=_format(conversation.json_schema),
        **write_tools(conversation, declared, {"name": conversation.forced_tool}),
    )


def declared(tool: Tool) -> Json:
    # Here `strict` is on by default, and it refuses most schemas.
    return {"type": "function", **tool.declaration("parameters"), "strict": False}


def _format(schema: Json | None) -> Json | None:
    if not schema:
        return None if schema is None else {"format": {"type": "json_object"}}
    return {"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": False}}


def _assistant(message: Message, saved: SavedReasoning) -> list[Json]:
    reasoning = saved(message.calls[0].id) if message.calls else None
    items: list[Json] = [dict(item) for item in reasoning["items"]] if reasoning else []
    if answer := [part for part in message.content if isinstance(part, str)]:
        parts = [{"type": "output_text", "text": text} for text in answer]
        items.append({"role": "assistant", "content": parts})
    return items + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.as_text}
        for call in message.calls
    ]


def _user(message: Message) -> list[Json]:
    items = list(map(_output, message.results))
    if message.content:
        items.append({"role": "user", "content": list(map(_part, message.content))})
    return items


def _output(result: ToolResult) -> Json:
    output = list(map(_part, [*texts(result.text), *result.media])) if result.media else result.text
    return {"type": "function_call_output", "call_id": result.id, "output": output}


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.modality == "image":
        return {"type": "input_image", "image_url": part.as_url}
    if part.url:
        return {"type": "input_file", "file_url": part.url}
    return {"type": "input_file", "filename": part.name or "document.pdf", "file_data": part.as_url}
