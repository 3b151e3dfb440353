"""The providers' official SDKs, as independent readers of a response."""

import json
import ssl
from contextlib import suppress
from dataclasses import dataclass

import anthropic
import httpx
import httpx2
import openai
from google import genai
from google.genai import errors as genai_errors
from openai.lib.streaming.chat import ChatCompletionStreamState

from .wire import APIS

ERRORS = (openai.APIError, anthropic.APIError, genai_errors.APIError)
# Without it, each new client loads the system's certificates, which is slow.
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_STOPS = {
    "end": ("stop", "completed", "end_turn", "STOP"),
    "calls": ("tool_calls", "completed", "tool_use", "STOP"),
    "length": ("length", "max_output_tokens", "max_tokens", "MAX_TOKENS"),
    "refusal": ("content_filter", "content_filter", "refusal", "SAFETY"),
}


@dataclass
class Read:
    text: str
    calls: list  # (name, arguments)
    call_ids: list
    turn: list  # the response as this SDK sends it back in a history
    stop: str
    usage: tuple  # all the input tokens, and all the output tokens


def ask(
    api, base_url, proxy, model, *, stream=True, tools=(), headers=None, history=None, stop=None
):
    """`history` replaces the messages, or other fields, in the API's own form.

    The response must end for the reason `stop`: by default, as the model's turn is over.
    """
    body = api.request(model, stream, tools)
    body.pop("stream", None)
    if history:
        body |= history
    read = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    found = read[api.name](base_url, proxy, model, body, stream, headers or {})
    assert found.stop == _STOPS[stop or ("calls" if found.calls else "end")][APIS.index(api)]
    return found


def _parsed(arguments):
    with suppress(ValueError):
        return json.loads(arguments)
    return None


def _http_client(library, proxy):
    """`proxy` is a gate, a proxy's URL, or None."""
    if isinstance(proxy, str | None):
        return library.Client(proxy=proxy, trust_env=False, verify=_NO_ROOTS, timeout=20)
    return library.Client(**proxy.client_options(library), timeout=20)


def _dumped(item):
    return item.model_dump(mode="json", exclude_none=True, by_alias=True)


def _options(proxy, headers):
    return {
        "api_key": "sk-client-secret",
        "max_retries": 0,
        "timeout": 20,
        "http_client": _http_client(httpx2, proxy),
        "default_headers": headers,
    }


def _chat(base_url, proxy, model, body, stream, headers):
    with openai.OpenAI(base_url=f"{base_url}/v1", **_options(proxy, headers)) as client:
        if stream:
            state = ChatCompletionStreamState()
            for chunk in client.chat.completions.create(**body, stream=True):
                state.handle_chunk(chunk)
            response = state.current_completion_snapshot
        else:
            response = client.chat.completions.create(**body)
    (choice,) = response.choices
    calls = choice.message.tool_calls or []
    usage = response.usage and (response.usage.prompt_tokens, response.usage.completion_tokens)
    named = [(call.function.name, _parsed(call.function.arguments)) for call in calls]
    turn = _dumped(choice.message)
    for call in turn.get("tool_calls", ()):
        call.pop("index", None)
    return Read(
        choice.message.content or "",
        named,
        [call.id for call in calls],
        [turn],
        choice.finish_reason,
        usage,
    )


def _responses(base_url, proxy, model, body, stream, headers):
    with openai.OpenAI(base_url=f"{base_url}/v1", **_options(proxy, headers)) as client:
        if not stream:
            response = client.responses.create(**body)
        else:
            with client.responses.stream(**body) as events:
                seen = list(events)
            response = seen[-1].response
            _check_deltas_agree(seen, response)
    calls = [item for item in response.output if item.type == "function_call"]
    named = [(call.name, _parsed(call.arguments)) for call in calls]
    stop = response.incomplete_details.reason if response.incomplete_details else response.status
    usage = response.usage.input_tokens, response.usage.output_tokens
    return Read(
        response.output_text,
        named,
        [call.call_id for call in calls],
        [*map(_dumped, response.output)],
        stop,
        usage,
    )


def _check_deltas_agree(events, response):
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for index, item in enumerate(response.output):
        own = [event for event in events if getattr(event, "output_index", None) == index]
        deltas = "".join(event.delta for event in own if event.type.endswith(".delta"))
        assert own[0].item.id == own[-1].item.id == item.id
        if item.type == "function_call":
            assert deltas == own[-2].arguments == own[-1].item.arguments == item.arguments
            assert own[0].item.name == own[-1].item.name == item.name
        else:
            assert deltas == (item.content or item.summary)[0].text


def _anthropic(base_url, proxy, model, body, stream, headers):
    with anthropic.Anthropic(base_url=base_url, **_options(proxy, headers)) as client:
        if stream:
            with client.messages.stream(**body) as events:
                response = events.get_final_message()
        else:
            response = client.messages.create(**body)
    calls = [block for block in response.content if block.type == "tool_use"]
    counts = response.usage
    cached = (counts.cache_read_input_tokens or 0) + (counts.cache_creation_input_tokens or 0)
    usage = counts.input_tokens + cached, counts.output_tokens
    text = "".join(block.text for block in response.content if block.type == "text")
    turn = {"role": "assistant", "content": list(map(_dumped, response.content))}
    return Read(
        text,
        [(call.name, call.input) for call in calls],
        [call.id for call in calls],
        [turn],
        response.stop_reason,
        usage,
    )


def _gemini(base_url, proxy, model, body, stream, headers):
    with _http_client(httpx, proxy) as http:
        options = {"base_url": base_url, "httpx_client": http, "headers": headers}
        options["client_args"] = {"verify": _NO_ROOTS}
        options["async_client_args"] = {"verify": _NO_ROOTS, "ssl": _NO_ROOTS}
        client = genai.Client(api_key="sk-client-secret", http_options=options)
        config = {"tools": body["tools"], "automatic_function_calling": {"disable": True}}
        config["system_instruction"] = body.get("systemInstruction")
        arguments = {"model": model, "contents": body["contents"], "config": config}
        if stream:
            chunks = list(client.models.generate_content_stream(**arguments))
        else:
            chunks = [client.models.generate_content(**arguments)]
    stop, counts = chunks[-1].candidates[0].finish_reason, chunks[-1].usage_metadata
    usage = counts and (
        counts.prompt_token_count,
        counts.candidates_token_count + counts.thoughts_token_count,
    )
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    calls = [part for part in parts if part.function_call]
    named = [(part.function_call.name, part.function_call.args) for part in calls]
    # Gemini's calls have no id; the signature is what must survive.
    text = "".join(part.text or "" for part in parts if not part.thought)
    turn = {"role": "model", "parts": [_dumped(part) for part in parts if part.text != ""]}
    return Read(text, named, [part.thought_signature for part in calls], [turn], stop, usage)
