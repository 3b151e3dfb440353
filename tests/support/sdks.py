"""The providers' official SDKs, as independent readers of a reply."""

import json
from dataclasses import dataclass

import anthropic
import httpx
import httpx2
import openai
from google import genai
from google.genai import errors as genai_errors
from openai.lib.streaming.chat import ChatCompletionStreamState

ERRORS = (openai.APIError, anthropic.APIError, genai_errors.APIError)


@dataclass
class Read:
    text: str
    calls: list  # (name, arguments)
    call_ids: list


def ask(api, base_url, proxy, model, *, stream=True, tools=(), headers=None, history=None):
    """`history` replaces the messages, in the API's own form."""
    body = api.request(model, stream, tools)
    body.pop("stream", None)
    if history:
        body |= history
    read = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
    return read[api.name](base_url, proxy, model, body, stream, headers or {})


def _options(proxy, headers):
    http = httpx2.Client(proxy=proxy, trust_env=False)
    return {
        "api_key": "sk-client-secret",
        "max_retries": 0,
        "timeout": 20,
        "http_client": http,
        "default_headers": headers,
    }


def _chat(base_url, proxy, model, body, stream, headers):
    with openai.OpenAI(base_url=f"{base_url}/v1", **_options(proxy, headers)) as client:
        if stream:
            state = ChatCompletionStreamState()
            for chunk in client.chat.completions.create(**body, stream=True):
                state.handle_chunk(chunk)
            reply = state.get_final_completion()
        else:
            reply = client.chat.completions.create(**body)
    (choice,) = reply.choices
    calls = choice.message.tool_calls or []
    assert choice.finish_reason == ("tool_calls" if calls else "stop")
    named = [(it.function.name, json.loads(it.function.arguments)) for it in calls]
    return Read(choice.message.content or "", named, [it.id for it in calls])


def _responses(base_url, proxy, model, body, stream, headers):
    with openai.OpenAI(base_url=f"{base_url}/v1", **_options(proxy, headers)) as client:
        if not stream:
            reply = client.responses.create(**body)
        else:
            with client.responses.stream(**body) as events:
                seen = list(events)
                reply = events.get_final_response()
            _check_deltas_agree(seen, reply)
    calls = [item for item in reply.output if item.type == "function_call"]
    named = [(it.name, json.loads(it.arguments)) for it in calls]
    return Read(reply.output_text, named, [it.call_id for it in calls])


def _check_deltas_agree(events, reply):
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for index, item in enumerate(reply.output):
        own = [event for event in events if getattr(event, "output_index", None) == index]
        deltas = "".join(event.delta for event in own if event.type.endswith(".delta"))
        assert own[0].item.id == own[-1].item.id == item.id
        if item.type == "function_call":
            assert deltas == own[-2].arguments == own[-1].item.arguments == item.arguments
            assert own[0].item.name == own[-1].item.name == item.name
        else:
            assert deltas == item.content[0].text


def _anthropic(base_url, proxy, model, body, stream, headers):
    with anthropic.Anthropic(base_url=base_url, **_options(proxy, headers)) as client:
        if stream:
            with client.messages.stream(**body) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**body)
    calls = [block for block in reply.content if block.type == "tool_use"]
    assert reply.stop_reason == ("tool_use" if calls else "end_turn")
    text = "".join(block.text for block in reply.content if block.type == "text")
    return Read(text, [(it.name, it.input) for it in calls], [it.id for it in calls])


def _gemini(base_url, proxy, model, body, stream, headers):
    with httpx.Client(proxy=proxy, trust_env=False, timeout=20) as http:
        options = {"base_url": base_url, "httpx_client": http, "headers": headers}
        client = genai.Client(api_key="sk-client-secret", http_options=options)
        config = {"tools": body["tools"], "automatic_function_calling": {"disable": True}}
        arguments = {"model": model, "contents": body["contents"], "config": config}
        if stream:
            chunks = list(client.models.generate_content_stream(**arguments))
        else:
            chunks = [client.models.generate_content(**arguments)]
    assert chunks[-1].candidates[0].finish_reason == "STOP"
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    calls = [part for part in parts if part.function_call]
    named = [(it.function_call.name, it.function_call.args) for it in calls]
    # Gemini's calls have no id; the signature is what must survive.
    return Read(
        "".join(part.text or "" for part in parts), named, [it.thought_signature for it in calls]
    )
