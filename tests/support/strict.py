"""Scripted providers that refuse what the real ones are known to refuse."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from itertools import count, pairwise

from . import catalog
from .provider import ScriptedResponse, error, says
from .wire import ANTHROPIC, CHAT, GEMINI, RESPONSES, Thought

_numbers = count(1)
_GEMINI_PLACEHOLDER = "skip_thought_signature_validator"


def keys_in(value):
    """Every key at any depth."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from keys_in(item)


@dataclass
class Host:
    name: str
    url: str  # as an SDK takes it
    model: str
    variable: str
    refusals: list = field(default_factory=list)
    issued: dict = field(default_factory=dict)  # each signature, and the text that it signs
    own_thoughts_seen: int = 0  # in the last request

    api = None
    id_form = None  # how its own call ids look, if not like its API's usual ones

    @property
    def ref(self):
        return f"{self.name}/{self.model}"

    @property
    def listed(self):
        return catalog.PROVIDERS[self.name][self.model]

    def says(self, text="", calls=()):
        def respond(seen):
            self.own_thoughts_seen = 0
            try:
                assert seen.api is self.api, "wrong endpoint"
                assert seen.host in self.url, "wrong host"
                assert "temperature" not in seen.body or self.listed.get("temperature", True)
                self.check(seen.body, seen.headers)
            except (AssertionError, KeyError, TypeError, ValueError) as fault:
                self.refusals.append(f"{self.name}: {fault!r} in {seen.raw[-3000:]}")
                return error(400, "Refused.")
            made = says(text, calls, self._thought(seen.body))(seen)
            if not self.id_form:
                return made
            ids = count()
            steps = [
                re.sub(rb"call_(\d+)", lambda found: self.id_form(next(ids), found[1]), step)
                for step in made.steps
            ]
            return ScriptedResponse(steps, headers={"content-type": made.headers["content-type"]})

        return respond

    def _thought(self, body):
        if not self.thinks(body):
            return None
        text = f"{self.name} thinks, {next(_numbers)}."
        signature = base64.b64encode(hashlib.sha256(text.encode()).hexdigest()[:48].encode())
        self.issued[signature.decode()] = text
        return Thought(text, signature.decode())

    def thinks(self, body):
        return self.listed["reasoning"]

    def check_cap(self, cap):
        assert cap is None or cap <= self.listed["limit"]["output"], "the output cap is too high"

    def check_effort(self, effort):
        options = self.listed.get("reasoning_options", [{}])
        assert effort is None or effort in options[0].get("values", ()), f"effort {effort}"

    def check_own(self, signature):
        assert signature in self.issued, "a signature of another provider's"
        self.own_thoughts_seen += 1


class ChatHost(Host):
    api = CHAT
    valid_id = ".{1,40}"
    unknown_keys = ("cache_control",)

    def check(self, body, headers):
        assert set(keys_in(body)).isdisjoint(self.unknown_keys), "an unknown field"
        self.check_cap(body.get("max_tokens") or body.get("max_completion_tokens"))
        self.check_effort(body.get("reasoning_effort"))
        waiting = []
        for message in body["messages"]:
            assert message["role"] in ("system", "user", "assistant", "tool")
            if message["role"] == "tool":
                waiting.remove(message["tool_call_id"])
                continue
            assert not waiting, "a call has no result"
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
            assert all(re.fullmatch(self.valid_id, call_id) for call_id in waiting), "a call id"
            self.check_message(message)
        assert not waiting, "a call has no result"

    def check_message(self, message):
        pass


class DeepSeek(ChatHost):
    @staticmethod
    def id_form(index, number):
        return b"functions.read:%d" % index  # as Kimi's: the same in every turn

    def check_message(self, message):
        assert "image_url" not in keys_in(message), "unknown variant image_url"
        if message.get("tool_calls") and message["reasoning_content"]:
            assert message["reasoning_content"] in self.issued.values(), "another's reasoning"
            self.own_thoughts_seen += 1


class Groq(ChatHost):
    unknown_keys = ("cache_control", "reasoning_content", "thinking")

    def thinks(self, body):
        return False


class Mistral(ChatHost):
    valid_id = "[a-zA-Z0-9]{9}"
    unknown_keys = ("cache_control", "reasoning_content", "max_completion_tokens", "stream_options")

    @staticmethod
    def id_form(index, number):
        return b"m" + number.zfill(8)

    def check(self, body, headers):
        super().check(body, headers)
        roles = [message["role"] for message in body["messages"]]
        assert ("tool", "user") not in pairwise(roles), "a user message follows a result"


class ResponsesHost(Host):
    api = RESPONSES

    def thinks(self, body):
        return "reasoning.encrypted_content" in body.get("include", ())

    def check(self, body, headers):
        assert "max_tokens" not in body
        assert "cache_control" not in keys_in(body)
        self.check_cap(body.get("max_output_tokens"))
        self.check_effort(body.get("reasoning", {}).get("effort"))
        items, waiting = body["input"], []
        for item, following in pairwise([*items, {"role": "user"}]):
            kind = item.get("type")
            assert re.fullmatch(r"[a-z]+_\d+", item.get("id", "none_0")), "an item is not found"
            if kind == "reasoning":
                self.check_own(item["encrypted_content"])
                assert following.get("role") != "user", "reasoning lacks its following item"
            elif kind == "function_call":
                assert len(item["call_id"]) <= 64
                waiting.append(item["call_id"])
            elif kind == "function_call_output":
                waiting.remove(item["call_id"])
        assert not waiting, "a call has no result"


class AnthropicHost(Host):
    api = ANTHROPIC

    def thinks(self, body):
        return body.get("thinking", {}).get("type") in ("enabled", "adaptive")

    def check(self, body, headers):
        assert headers["anthropic-version"]
        self.check_cap(body["max_tokens"])
        assert all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", ()))
        assert list(keys_in(body)).count("cache_control") <= 4
        assert self.name == "anthropic" or "ttl" not in keys_in(body)
        self._check_thinking(body, headers)
        used, waiting, turn = set(), [], []
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            assert blocks, "an empty message"
            leading = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            assert sorted(leading) == sorted(waiting), "results must follow their calls at once"
            turn = [*turn, blocks] if waiting or message["role"] == "assistant" else []
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            assert all(
                re.fullmatch(r"[a-zA-Z0-9_-]+", call_id) and call_id not in used
                for call_id in waiting
            )
            used.update(waiting)
            for block in blocks:
                assert block["type"] != "text" or block["text"].strip(), "a blank text"
                if block["type"] == "thinking":
                    self.check_own(block["signature"])
                    assert self.issued[block["signature"]] == block["thinking"]
        assert not waiting, "a call has no result"
        if turn and body.get("thinking", {}).get("type") == "enabled":
            assert turn[-2][0]["type"] == "thinking", "the tool turn must open with thinking"

    def _check_thinking(self, body, headers):
        thinking, takes = body.get("thinking", {}), self.listed["reasoning_options"][0]["type"]
        self.check_effort(body.get("output_config", {}).get("effort"))
        if thinking.get("type") == "enabled":
            assert takes == "budget_tokens"
            assert 1024 <= thinking["budget_tokens"] < body["max_tokens"]
            assert body.get("temperature", 1) == 1
        assert thinking.get("type") != "adaptive" or takes == "effort"
        assert "block_binding" not in thinking or "binding" in headers["anthropic-beta"]


class GeminiHost(Host):
    api = GEMINI

    def check(self, body, headers):
        config = body.get("generationConfig", {})
        self.check_cap(config.get("maxOutputTokens"))
        self.check_effort(config.get("thinkingConfig", {}).get("thinkingLevel"))
        for tool in (
            declared
            for group in body.get("tools", ())
            for declared in group["functionDeclarations"]
        ):
            refused = ("$schema", "additionalProperties", "const")
            assert set(keys_in(tool.get("parameters"))).isdisjoint(refused), "a schema keyword"
        waiting = []
        for content in body["contents"]:
            parts = content["parts"]
            assert parts, "an empty turn"
            answered = [
                part["functionResponse"]["name"] for part in parts if "functionResponse" in part
            ]
            assert answered == waiting, "one turn must answer all the calls"
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            assert not calls or calls[0].get("thoughtSignature"), "a call lacks its signature"
            for signature in {part.get("thoughtSignature") for part in parts}:
                if signature not in (None, _GEMINI_PLACEHOLDER):
                    self.check_own(signature)
        assert not waiting, "a call has no result"


def hosts():
    found = [
        AnthropicHost("anthropic", "https://api.anthropic.com", "claude-sonnet-4-5", "ANTHROPIC"),
        AnthropicHost("anthropic", "https://api.anthropic.com", "claude-opus-5-5", "ANTHROPIC"),
        AnthropicHost("minimax", "https://api.minimax.io/anthropic", "MiniMax-M3", "MINIMAX"),
        ResponsesHost("openai", "https://api.openai.com", "gpt-5.2", "OPENAI"),
        ResponsesHost("xai", "https://api.x.ai", "grok-4.7", "XAI"),
        GeminiHost(
            "google", "https://generativelanguage.googleapis.com", "gemini-3.5-flash", "GEMINI"
        ),
        DeepSeek("deepseek", "https://api.deepseek.com", "deepseek-v4-pro", "DEEPSEEK"),
        Groq("groq", "https://api.groq.com/openai", "gpt-oss", "GROQ"),
        Mistral("mistral", "https://api.mistral.ai", "mistral-large", "MISTRAL"),
    ]
    return {host.model: host for host in found}


KEYS = {f"{host.variable}_API_KEY": f"sk-{host.name}-secret" for host in hosts().values()}
