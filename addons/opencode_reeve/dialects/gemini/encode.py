"""From the neutral form to a Gemini request."""

from ...jsonio import Json
from ..capabilities import Capabilities, SavedReasoning
from ..conversation import Conversation, Media, Message, Tool, ToolCall, present
from .schemas import for_gemini
from .thinking import set_effort

_MODES = {"required": "ANY", "none": "NONE", None: None}


def encode(conversation: Conversation, capabilities: Capabilities, saved: SavedReasoning) -> Json:
    contents = []
    calls: list[ToolCall] = []
    for message in conversation.messages:
        if message.role == "user":
            contents.append({"role": "user", "parts": _user(message, calls)})
        else:
            contents.append({"role": "model", "parts": _model(message, saved)})
        calls = message.calls
    config = present(
        maxOutputTokens=conversation.max_output,
        temperature=conversation.temperature,
        topP=conversation.top_p,
        stopSequences=conversation.stop[:5],
        responseMimeType=None if conversation.json_schema is None else "application/json",
        responseJsonSchema=conversation.json_schema,
    )
    set_effort(config, conversation.effort, capabilities)
    system = list(map(_part, conversation.system))
    return {"contents": contents} | present(
        systemInstruction={"parts": system} if system else None,
        generationConfig=config,
        **_tools(conversation),
    )


def declared(tool: Tool) -> Json:
    schema = for_gemini(tool.schema)
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


def _tools(conversation: Conversation) -> Json:
    if not conversation.tools:
        return {}
    forced = [conversation.forced_tool] if conversation.forced_tool else None
    calling = present(mode=_MODES[conversation.tool_choice], allowedFunctionNames=forced)
    return {
        "tools": [{"functionDeclarations": list(map(declared, conversation.tools))}],
        "toolConfig": {"functionCallingConfig": calling} if calling else None,
    }


def _model(message: Message, saved: SavedReasoning) -> list[Json]:
    calls: list[Json] = [
        {"functionCall": {"name": call.name, "args": call.as_object}} for call in message.calls
    ]
    if calls:
        calls[0] |= saved(message.calls[0].id) or {}
    return [*map(_part, message.content), *calls]


def _user(message: Message, calls: list[ToolCall]) -> list[Json]:
    """All the results in one turn, in the order of their calls, which is how they are matched."""
    results = []
    for call, result in zip(calls, message.results, strict=True):
        response = {"error" if result.is_error else "output": result.text}
        results.append({"functionResponse": {"name": call.name, "response": response}})
    media = [media for result in message.results for media in result.media]
    return [*results, *map(_part, [*media, *message.content])]


def _part(part: str | Media) -> Json:
    if isinstance(part, str):
        return {"text": part}
    if part.url:
        return {"fileData": {"mimeType": part.mime, "fileUri": part.url}}
    return {"inlineData": {"mimeType": part.mime, "data": part.data}}
