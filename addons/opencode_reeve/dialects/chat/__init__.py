"""OpenAI's chat completions, which most other providers speak too."""

import re
import time
from uuid import uuid4

from ..dialect import Dialect
from ..jsonio import Json, dumps
from ..neutral import Answer
from ..openai_usage import write_usage
from ..sse import event
from .reader import ChatReader
from .request import ChatRequest


class Chat(Dialect):
    name = "chat"
    request = ChatRequest
    reader = ChatReader
    endpoint = "/chat/completions"
    path_end = sure_path_end = re.compile(r"/chat/completions/?$")

    def question(self, model: str, instructions: str, text: str, max_output: int) -> Json:
        # No cap: providers disagree on its name, and each refuses the other's.
        return {
            "model": model,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": text},
            ],
            "stream": True,
            "stream_options": {"include_usage": True},
        }

    def document(self, answer: Answer, model: str) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or None}
        if call := answer.call:
            function = {"name": call.name, "arguments": dumps(call.arguments).decode()}
            message["tool_calls"] = [
                {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
            ]
        reason = "tool_calls" if answer.call else "stop"
        return {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": write_usage(answer.usage, "prompt", "completion"),
        }

    def events(self, answer: Answer, model: str) -> list[bytes]:
        chunk: Json = self.document(answer, model) | {"object": "chat.completion.chunk"}
        (choice,), usage = chunk.pop("choices"), chunk.pop("usage")
        delta = choice.pop("message")
        for index, call in enumerate(delta.get("tool_calls", ())):
            call["index"] = index
        return [
            event(chunk | {"choices": [choice | {"delta": delta, "finish_reason": None}]}),
            event(chunk | {"choices": [choice | {"delta": {}}], "usage": usage}),
            b"data: [DONE]\n\n",
        ]

    def error_body(self, status: int, message: str) -> Json:
        return {"error": {"message": message, "type": "server_error", "code": "server_error"}}

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(502, message))
