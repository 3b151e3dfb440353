"""From a Gemini request to the neutral form."""

import re
from functools import cache
from typing import Any

from ...jsonio import Json, dumps, objects
from ..conversation import Conversation, Media, Message, Tool, ToolCall, ToolResult, texts
from ..errors import no_equivalent
from .schemas import to_json_schema
from .thinking import effort_of

_MODES = {"ANY": "required", "NONE": "none"}
_OWN_FILES = "https://generativelanguage.googleapis.com/"


def field(holder: Json, name: str) -> Any:
    """The API takes each name in camelCase and in snake_case."""
    return holder[name] if name in holder else holder.get(_snake_case(name))


@cache
def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()


def decode(body: Json) -> Conversation:
    config = field(body, "generationConfig") or {}
    calling = field(field(body, "toolConfig") or {}, "functionCallingConfig") or {}
    tool_choice: Any = _MODES.get(calling.get("mode", ""))
    allowed = field(calling, "allowedFunctionNames") or []
    schema = field(config, "responseJsonSchema") or to_json_schema(field(config, "responseSchema"))
    wants_json = field(config, "responseMimeType") == "application/json"
    conversation = Conversation(
        tool_choice=tool_choice,
        forced_tool=allowed[0] if tool_choice == "required" and len(allowed) == 1 else None,
        max_output=field(config, "maxOutputTokens"),
        temperature=config.get("temperature"),
        top_p=field(config, "topP"),
        stop=field(config, "stopSequences") or [],
        effort=effort_of(config),
        json_schema=schema or ({} if wants_json else None),
    )
    conversation.add_instructions(_content((field(body, "systemInstruction") or {}).get("parts")))
    unanswered: list[ToolCall] = []
    for at, turn in enumerate(body["contents"]):
        message = Message("assistant" if turn.get("role") == "model" else "user")
        for part in turn.get("parts") or ():
            if call := part.get("functionCall") or part.get("function_call"):
                call_id = call.get("id") or f"call_{at}_{len(message.calls)}"
                message.calls.append(ToolCall(call_id, call["name"], call.get("args")))
            elif result := part.get("functionResponse") or part.get("function_response"):
                message.results.append(_result(result, unanswered))
            else:
                message.content += _content([part])
        unanswered = message.calls[:] or unanswered
        conversation.add(message)
    return conversation


def tools_of(body: Json) -> list[Tool]:
    if (field(field(body, "generationConfig") or {}, "candidateCount") or 1) != 1:
        raise no_equivalent("`candidateCount`")
    tools = []
    for group in objects(body.get("tools")):
        if other := set(group) - {"functionDeclarations", "function_declarations"}:
            raise no_equivalent(f"the tool {other.pop()}")
        for declaration in objects(field(group, "functionDeclarations")):
            schema = field(declaration, "parametersJsonSchema")
            schema = schema or to_json_schema(declaration.get("parameters"))
            tools.append(Tool.of(declaration, schema))
    return tools


def _result(result: Json, unanswered: list[ToolCall]) -> ToolResult:
    """Calls often have no id: a result then belongs to the first open call of its name."""
    named = [call for call in unanswered if call.name == result["name"]]
    with_id = [call for call in named if call.id == result.get("id")]
    if call := next(iter(with_id or named), None):
        unanswered.remove(call)
    response = result.get("response") or {}
    values = [value for key, value in response.items() if key != "name"]
    is_text = len(values) == 1 and isinstance(values[0], str)
    content = [values[0] if is_text else dumps(response).decode(), *_content(result.get("parts"))]
    return ToolResult.of(call.id if call else "", content, "error" in response)


def _content(parts: Any) -> list[str | Media]:
    content: list[str | Media] = []
    for part in objects(parts):
        if "text" in part:
            content += [] if part.get("thought") else texts(part["text"])
        elif inline := field(part, "inlineData"):
            # Google's SDK writes base64 with the URL alphabet, which the other APIs refuse.
            data = inline["data"].replace("-", "+").replace("_", "/")
            content.append(Media(field(inline, "mimeType"), data=data))
        elif file := field(part, "fileData"):
            url = field(file, "fileUri")
            media = Media.at(url, field(file, "mimeType") or "video/mp4")
            media.held |= url.startswith(_OWN_FILES)
            content.append(media)
        elif part.keys() - {"thought", "thoughtSignature"}:
            content.append(dumps(part).decode())  # such as code that the provider ran
    return content
