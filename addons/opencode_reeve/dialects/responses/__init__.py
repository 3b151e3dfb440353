"""OpenAI's Responses API."""

import re
import time
from collections.abc import Iterator
from uuid import uuid4

from ..dialect import Dialect
from ..jsonio import Json, dumps
from ..neutral import Answer
from ..openai_usage import write_usage
from ..sse import event
from .reader import ResponsesReader
from .request import ResponsesRequest


class Responses(Dialect):
    name = "responses"
    request = ResponsesRequest
    reader = ResponsesReader
    endpoint = "/responses"
    path_end = re.compile(r"/responses/?$")
    sure_path_end = re.compile(r"^(/openai)?/v1/responses/?$")

    def question(self, model: str, instructions: str, text: str, max_output: int) -> Json:
        return {
            "model": model,
            "instructions": instructions,
            "input": [{"role": "user", "content": text}],
            "max_output_tokens": max_output,
            "store": False,
            "stream": True,
        }

    def document(self, answer: Answer, model: str) -> Json:
        output: list[Json] = []
        if answer.text:
            part = {"type": "output_text", "text": answer.text, "annotations": []}
            output.append(_item("message", "msg", role="assistant", content=[part]))
        if call := answer.call:
            text, call_id = dumps(call.arguments).decode(), f"call_{uuid4().hex}"
            output.append(
                _item("function_call", "fc", call_id=call_id, name=call.name, arguments=text)
            )
        return {
            "id": f"resp_{uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "completed",
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": write_usage(answer.usage, "input", "output"),
        }

    def events(self, answer: Answer, model: str) -> list[bytes]:
        response = self.document(answer, model)
        opened: Json = response | {"status": "in_progress", "output": [], "usage": None}
        steps: list[tuple[str, Json]] = [("created", {"response": opened})]
        for index, item in enumerate(response["output"]):
            steps += ((kind, {"output_index": index} | more) for kind, more in _item_steps(item))
        steps.append(("completed", {"response": response}))
        return [
            event({"type": f"response.{kind}", "sequence_number": at} | more, f"response.{kind}")
            for at, (kind, more) in enumerate(steps)
        ]

    def error_body(self, status: int, message: str) -> Json:
        error = {"message": message, "type": "server_error", "code": "server_error", "param": None}
        return {"error": error}

    def error_event(self, message: str) -> bytes:
        # The API's reference has the fields at the top; the API itself nests them under `error`.
        nested = self.error_body(502, message)
        return event(nested["error"] | nested | {"type": "error", "sequence_number": 0}, "error")


def _item(kind: str, id_prefix: str, **fields: object) -> Json:
    return {"type": kind, "id": f"{id_prefix}_{uuid4().hex}", "status": "completed", **fields}


def _item_steps(item: Json) -> Iterator[tuple[str, Json]]:
    within = {"item_id": item["id"]}
    opened = item | {"status": "in_progress"}
    if item["type"] == "message":
        (part,) = item["content"]
        within["content_index"] = 0
        yield "output_item.added", {"item": opened | {"content": []}}
        yield "content_part.added", within | {"part": part | {"text": ""}}
        yield "output_text.delta", within | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", within | {"text": part["text"], "logprobs": []}
        yield "content_part.done", within | {"part": part}
    else:
        call = {"name": item["name"], "arguments": item["arguments"]}
        yield "output_item.added", {"item": opened | {"arguments": ""}}
        yield "function_call_arguments.delta", within | {"delta": item["arguments"]}
        yield "function_call_arguments.done", within | call
    yield "output_item.done", {"item": item}
