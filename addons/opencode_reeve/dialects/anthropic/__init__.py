"""Anthropic's Messages API."""

import re
from typing import ClassVar
from uuid import uuid4

from ..dialect import Dialect
from ..jsonio import Json, dumps
from ..neutral import Answer
from ..sse import event
from .reader import AnthropicReader
from .request import AnthropicRequest


class Anthropic(Dialect):
    name = "anthropic"
    request = AnthropicRequest
    reader = AnthropicReader
    endpoint = "/messages"
    path_end = re.compile(r"/messages/?$")
    sure_path_end = re.compile(r"^(/anthropic)?/v1/messages/?$")
    key_header = "x-api-key"
    protocol_headers = ("anthropic-version", "anthropic-beta")
    required_headers: ClassVar = {"anthropic-version": "2023-06-01"}

    def question(self, model: str, instructions: str, text: str, max_output: int) -> Json:
        return {
            "model": model,
            "system": instructions,
            "messages": [{"role": "user", "content": text}],
            "max_tokens": max_output,
            "stream": True,
        }

    def document(self, answer: Answer, model: str) -> Json:
        content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
        if call := answer.call:
            call_id = f"toolu_{uuid4().hex}"
            content.append(
                {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
            )
        return {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": "tool_use" if answer.call else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": answer.usage.input,
                "cache_read_input_tokens": answer.usage.cache_read,
                "cache_creation_input_tokens": answer.usage.cache_write,
                "output_tokens": answer.usage.output,
            },
        }

    def events(self, answer: Answer, model: str) -> list[bytes]:
        message = self.document(answer, model)
        opened: Json = message | {"content": [], "stop_reason": None}
        steps: list[tuple[str, Json]] = [("message_start", {"message": opened})]
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": dumps(block["input"]).decode()}
            steps += [
                ("content_block_start", {"index": index, "content_block": empty}),
                ("content_block_delta", {"index": index, "delta": delta}),
                ("content_block_stop", {"index": index}),
            ]
        end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        steps += [
            ("message_delta", {"delta": end, "usage": message["usage"]}),
            ("message_stop", {}),
        ]
        return [event({"type": kind} | more, kind) for kind, more in steps]

    def error_body(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": "api_error", "message": message}}

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(502, message), "error")
