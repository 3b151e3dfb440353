"""Requests and responses of the four APIs, written out as providers stream them."""

import json
from dataclasses import dataclass, field
from itertools import count

_ids = count(1)


def sse(payload, name=None):
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode()


def session_headers(session, parent=None):
    """As opencode sends them."""
    headers = {"x-opencode-session-id": session}
    return headers | ({"x-opencode-parent-session-id": parent} if parent else {})


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


@dataclass
class Stream:
    """A response's events: the preamble, the output, and the end."""

    head: list
    output: list
    tail: list

    @property
    def events(self):
        return self.head + self.output + self.tail

    @property
    def body(self):
        return b"".join(self.events)


@dataclass(frozen=True)
class Thought:
    text: str
    signature: str


@dataclass
class History:
    """What a provider can see in a request."""

    system: str
    texts: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    results: list = field(default_factory=list)
    tools: list = field(default_factory=list)


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


class Chat:
    name = "chat"
    config_path = "/v1/chat/completions"
    key_header = "authorization"

    def path(self, model, stream=True):
        return self.config_path

    def request(self, model, stream=True, tools=(), text="Hello"):
        offered = [{"type": "function", "function": {"name": name}} for name in tools]
        messages = [{"role": "user", "content": text}]
        return {"model": model, "stream": stream, "messages": messages, "tools": offered}

    usage = {  # noqa: RUF012
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "total_tokens": 120,
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }

    def stream(self, text="", calls=(), thought=None):
        def chunk(delta, finish=None, **more):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            base = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
            return sse(base | {"choices": choices} | more)

        output = [
            chunk({"reasoning_content": piece}) for piece in pieces(thought.text if thought else "")
        ]
        output += [chunk({"content": piece}) for piece in pieces(text)]
        for index, (name, arguments) in enumerate(calls):
            opening = {"index": index, "id": f"call_{next(_ids)}", "type": "function"}
            output.append(
                chunk({"tool_calls": [opening | {"function": {"name": name, "arguments": ""}}]})
            )
            output += [
                chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
                for piece in pieces(as_text(arguments))
            ]
        end = chunk({}, "tool_calls" if calls else "stop")
        tail = [end, chunk({}, choices=[], usage=self.usage), b"data: [DONE]\n\n"]
        return Stream([chunk({"role": "assistant", "content": ""})], output, tail)

    def document(self, text="", calls=(), thought=None):
        message = {"role": "assistant", "content": text}
        if thought:
            message["reasoning_content"] = thought.text
        if calls:
            message["tool_calls"] = [
                {
                    "id": f"call_{next(_ids)}",
                    "type": "function",
                    "function": {"name": name, "arguments": as_text(arguments)},
                }
                for name, arguments in calls
            ]
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else "stop",
        }
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
            "usage": self.usage,
        }

    def error_event(self, message="Overloaded", kind="server_error"):
        return sse({"error": {"message": message, "type": kind, "code": kind}})

    def tool_use(self, name, arguments, result):
        made = self.document("", [(name, arguments)])["choices"][0]["message"]
        return [
            made,
            {"role": "tool", "tool_call_id": made["tool_calls"][0]["id"], "content": result},
        ]

    def set_system(self, body, text):
        body["messages"].insert(0, {"role": "system", "content": text})

    def history(self, body):
        seen = History("", tools=[tool["function"]["name"] for tool in body.get("tools", ())])
        for message in body["messages"]:
            text = text_of(message.get("content"))
            if message["role"] in ("system", "developer"):
                seen.system += text
            else:
                (seen.results if message["role"] == "tool" else seen.texts).append(text)
            for call in message.get("tool_calls") or ():
                seen.calls.append(
                    (call["function"]["name"], json.loads(call["function"]["arguments"]))
                )
        return seen


class Responses:
    name = "responses"
    config_path = "/v1/responses"
    key_header = "authorization"

    def path(self, model, stream=True):
        return self.config_path

    def request(self, model, stream=True, tools=(), text="Hello"):
        offered = [{"type": "function", "name": name} for name in tools]
        return {
            "model": model,
            "stream": stream,
            "input": [{"role": "user", "content": text}],
            "tools": offered,
        }

    def stream(self, text="", calls=(), thought=None):
        numbers = count()

        def event(kind, **more):
            kind = f"response.{kind}"
            return sse({"type": kind, "sequence_number": next(numbers), **more}, kind)

        whole = self.document(text, calls, thought)
        opened = whole | {"status": "in_progress", "output": [], "usage": None}
        head, output = (
            [event("created", response=opened), event("in_progress", response=opened)],
            [],
        )
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "reasoning":
                at["summary_index"], (part,) = 0, item["summary"]
                opening = {"type": "reasoning", "id": item["id"], "summary": []}
                output += [
                    event("output_item.added", output_index=index, item=opening),
                    event("reasoning_summary_part.added", **at, part=part | {"text": ""}),
                    event("reasoning_summary_text.delta", **at, delta=part["text"]),
                    event("reasoning_summary_text.done", **at, text=part["text"]),
                    event("reasoning_summary_part.done", **at, part=part),
                ]
            elif item["type"] == "message":
                at["content_index"], (part,) = 0, item["content"]
                (output if thought else head).extend(
                    [
                        event("output_item.added", output_index=index, item=item | {"content": []}),
                        event("content_part.added", **at, part=part | {"text": ""}),
                    ]
                )
                output += [
                    event("output_text.delta", **at, delta=piece, logprobs=[])
                    for piece in pieces(text)
                ]
                output.append(event("output_text.done", **at, text=text, logprobs=[]))
                output.append(event("content_part.done", **at, part=part))
            else:
                empty = item | {"arguments": "", "status": "in_progress"}
                output.append(event("output_item.added", output_index=index, item=empty))
                output += [
                    event("function_call_arguments.delta", **at, delta=piece)
                    for piece in pieces(item["arguments"])
                ]
                output.append(
                    event(
                        "function_call_arguments.done",
                        **at,
                        name=item["name"],
                        arguments=item["arguments"],
                    )
                )
            output.append(event("output_item.done", output_index=index, item=item))
        return Stream(head, output, [event("completed", response=whole)])

    def document(self, text="", calls=(), thought=None):
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {
            "type": "message",
            "id": f"msg_{next(_ids)}",
            "role": "assistant",
            "content": [part],
        }
        items = [message] if text else []
        items += [
            {
                "type": "function_call",
                "id": f"fc_{next(_ids)}",
                "call_id": f"call_{next(_ids)}",
                "name": name,
                "arguments": as_text(arguments),
            }
            for name, arguments in calls
        ]
        usage = {
            "input_tokens": 100,
            "output_tokens": 20,
            "total_tokens": 120,
            "input_tokens_details": {"cached_tokens": 60},
            "output_tokens_details": {"reasoning_tokens": 5},
        }
        output = [item | {"status": "completed"} for item in items]
        if thought:
            summary = [{"type": "summary_text", "text": thought.text}]
            sealed = {"summary": summary, "encrypted_content": thought.signature}
            output.insert(0, {"type": "reasoning", "id": f"rs_{next(_ids)}"} | sealed)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "completed",
            "output": output,
            "usage": usage,
        }

    def error_event(self, message="Overloaded", kind="server_error"):
        error = {"type": kind, "code": kind, "message": message, "param": None}
        return sse({"type": "error", "sequence_number": 99, "error": error}, "error")

    def tool_use(self, name, arguments, result):
        (made,) = self.document("", [(name, arguments)])["output"]
        return [
            made,
            {"type": "function_call_output", "call_id": made["call_id"], "output": result},
        ]

    def set_system(self, body, text):
        body["instructions"] = text

    def history(self, body):
        seen = History(
            body.get("instructions", ""), tools=[tool.get("name") for tool in body.get("tools", ())]
        )
        for item in body["input"]:
            if item.get("type") == "function_call":
                seen.calls.append((item["name"], json.loads(item["arguments"])))
            elif item.get("type") == "function_call_output":
                seen.results.append(text_of(item["output"]))
            elif item.get("role") in ("system", "developer"):
                seen.system += text_of(item["content"])
            elif "role" in item:
                seen.texts.append(text_of(item["content"]))
        return seen


class Anthropic:
    name = "anthropic"
    config_path = "/v1/messages"
    key_header = "x-api-key"

    def path(self, model, stream=True):
        return self.config_path

    def request(self, model, stream=True, tools=(), text="Hello"):
        messages = [{"role": "user", "content": text}]
        offered = [{"name": name, "input_schema": {"type": "object"}} for name in tools]
        return {
            "model": model,
            "stream": stream,
            "max_tokens": 64000,
            "messages": messages,
            "tools": offered,
        }

    def stream(self, text="", calls=(), thought=None):
        def event(kind, **more):
            return sse({"type": kind, **more}, kind)

        whole = self.document(text, [(name, {}) for name, _ in calls], thought)
        opened = whole | {
            "content": [],
            "stop_reason": None,
            "usage": whole["usage"] | {"output_tokens": 1},
        }
        head, output = [event("message_start", message=opened), event("ping")], []
        arguments = (as_text(given) for _, given in calls)
        for index, block in enumerate(whole["content"]):
            if block["type"] == "thinking":
                blank = block | {"thinking": "", "signature": ""}
                output.append(event("content_block_start", index=index, content_block=blank))
                deltas = [
                    {"type": "thinking_delta", "thinking": piece} for piece in pieces(thought.text)
                ]
                deltas.append({"type": "signature_delta", "signature": thought.signature})
            elif block["type"] == "text":
                (output if thought else head).append(
                    event("content_block_start", index=index, content_block=block | {"text": ""})
                )
                deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
            else:
                output.append(event("content_block_start", index=index, content_block=block))
                deltas = [
                    {"type": "input_json_delta", "partial_json": piece}
                    for piece in ["", *pieces(next(arguments))]
                ]
            output += [event("content_block_delta", index=index, delta=delta) for delta in deltas]
            output.append(event("content_block_stop", index=index))
        end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": 20, "output_tokens_details": {"thinking_tokens": 5}}
        return Stream(
            head, output, [event("message_delta", delta=end, usage=usage), event("message_stop")]
        )

    def document(self, text="", calls=(), thought=None):
        content = [{"type": "text", "text": text}] if text else []
        if thought:
            content.insert(
                0, {"type": "thinking", "thinking": thought.text, "signature": thought.signature}
            )
        content += [
            {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
            for name, arguments in calls
        ]
        usage = {
            "input_tokens": 40,
            "cache_read_input_tokens": 60,
            "output_tokens": 20,
            "output_tokens_details": {"thinking_tokens": 5},
        }
        reason = "tool_use" if calls else "end_turn"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "stop_reason": reason,
            "usage": usage,
        }

    def error_event(self, message="Overloaded", kind="overloaded_error"):
        return sse({"type": "error", "error": {"type": kind, "message": message}}, "error")

    def tool_use(self, name, arguments, result):
        (made,) = self.document("", [(name, arguments)])["content"]
        answer = {"type": "tool_result", "tool_use_id": made["id"], "content": result}
        return [{"role": "assistant", "content": [made]}, {"role": "user", "content": [answer]}]

    def set_system(self, body, text):
        body["system"] = [{"type": "text", "text": text}]

    def history(self, body):
        seen = History(
            text_of(body.get("system")), tools=[tool["name"] for tool in body.get("tools", ())]
        )
        for message in body["messages"]:
            content = message["content"]
            for block in (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            ):
                if block["type"] == "tool_use":
                    seen.calls.append((block["name"], block["input"]))
                elif block["type"] == "tool_result":
                    seen.results.append(text_of(block["content"]))
                elif block["type"] == "text":
                    seen.texts.append(block["text"])
        return seen


class Gemini:
    name = "gemini"
    config_path = "/v1beta/models/{model}:streamGenerateContent"
    key_header = "x-goog-api-key"

    def path(self, model, stream=True):
        return f"/v1beta/models/{model}:" + (
            "streamGenerateContent?alt=sse" if stream else "generateContent"
        )

    def request(self, model, stream=True, tools=(), text="Hello"):
        offered = [{"functionDeclarations": [{"name": name} for name in tools]}]
        return {"contents": [{"role": "user", "parts": [{"text": text}]}], "tools": offered}

    def stream(self, text="", calls=(), thought=None):
        def chunk(parts):
            payload = {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}]}
            return sse(payload).replace(b"\n", b"\r\n")

        output = [chunk([{"text": thought.text, "thought": True}])] if thought else []
        output += [chunk([{"text": piece}]) for piece in pieces(text)]
        output += [chunk([part]) for part in self._call_parts(calls, thought)]
        return Stream(
            [chunk([{"text": ""}])], output, [sse(self.document()).replace(b"\n", b"\r\n")]
        )

    def document(self, text="", calls=(), thought=None):
        parts = [{"text": thought.text, "thought": True}] if thought else []
        parts += [{"text": text}, *self._call_parts(calls, thought)]
        content = {"role": "model", "parts": parts}
        usage = {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": 15,
            "thoughtsTokenCount": 5,
        }
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": usage,
        }

    def _call_parts(self, calls, thought=None):
        signature = thought.signature if thought else "c2lnbmVk"
        return [
            {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": signature}
            for name, arguments in calls
        ]

    def error_event(self, message="Overloaded", kind="UNAVAILABLE"):
        return sse(
            {
                "error": {
                    "code": 503 if kind == "UNAVAILABLE" else 400,
                    "message": message,
                    "status": kind,
                }
            }
        )

    def tool_use(self, name, arguments, result):
        answer = {"functionResponse": {"name": name, "response": {"output": result}}}
        return [
            {"role": "model", "parts": self._call_parts([(name, arguments)])},
            {"role": "user", "parts": [answer]},
        ]

    def set_system(self, body, text):
        body["systemInstruction"] = {"parts": [{"text": text}]}

    def history(self, body):
        tools = [
            declared["name"]
            for tool in body.get("tools", ())
            for declared in tool["functionDeclarations"]
        ]
        seen = History(text_of((body.get("systemInstruction") or {}).get("parts")), tools=tools)
        for part in (part for content in body["contents"] for part in content["parts"]):
            if call := part.get("functionCall"):
                seen.calls.append((call["name"], call["args"]))
            elif result := part.get("functionResponse"):
                assert result["name"] == seen.calls[len(seen.results)][0], (
                    "a result names another tool"
                )
                seen.results.append(next(v for k, v in result["response"].items() if k != "name"))
            elif not part.get("thought"):
                seen.texts.append(part.get("text", ""))
        return seen


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


CHAT, RESPONSES, ANTHROPIC, GEMINI = APIS = Chat(), Responses(), Anthropic(), Gemini()
API_PAIRS = [(one, other) for one in APIS for other in APIS if one is not other]
HISTORY_KEYS = {CHAT: "messages", RESPONSES: "input", ANTHROPIC: "messages", GEMINI: "contents"}
# What every scripted response reports, in the ledger's terms.
TOKENS = {"input": 40, "cache_read": 60, "cache_write": 0, "output": 20, "reasoning": 5}


def api_of(path):
    path = path.partition("?")[0]
    ends = {
        "/chat/completions": CHAT,
        "/responses": RESPONSES,
        "/messages": ANTHROPIC,
        "Content": GEMINI,
    }
    return next((api for end, api in ends.items() if path.endswith(end)), None)
