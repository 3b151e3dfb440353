"""Google's Gemini API."""

from urllib.parse import quote

from ..dialect import Dialect
from ..jsonio import Json, dumps
from ..neutral import Answer
from ..request import Request
from ..sse import event
from .reader import GeminiReader
from .request import ENDPOINT, GeminiRequest


class Gemini(Dialect):
    name = "gemini"
    request = GeminiRequest
    reader = GeminiReader
    version_path = "/v1beta"
    endpoint = "/models/{model}:streamGenerateContent"
    path_end = sure_path_end = ENDPOINT
    key_header = "x-goog-api-key"

    def url(self, base: str, model: str, like: Request | None = None) -> str:
        method = "streamGenerateContent?alt=sse"
        if isinstance(like, GeminiRequest) and not (like.stream and like.wants_events):
            method = "streamGenerateContent" if like.stream else "generateContent"
        return f"{base}/models/{quote(model, safe='')}:{method}"

    def reply(self, answer: Answer, request: Request) -> tuple[str, bytes]:
        if isinstance(request, GeminiRequest) and request.stream and not request.wants_events:
            return "application/json", dumps([self.document(answer, request.model or "")])
        return super().reply(answer, request)

    def question(self, model: str, instructions: str, text: str, max_output: int) -> Json:
        return {
            "systemInstruction": {"parts": [{"text": instructions}]},
            "contents": [{"role": "user", "parts": [{"text": text}]}],
            "generationConfig": {"maxOutputTokens": max_output},
        }

    def document(self, answer: Answer, model: str) -> Json:
        parts: list[Json] = [{"text": answer.text}] if answer.text else []
        if call := answer.call:
            parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
        usage = answer.usage
        return {
            "candidates": [
                {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
            ],
            "usageMetadata": {
                "promptTokenCount": usage.prompt,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output - usage.reasoning,
                "thoughtsTokenCount": usage.reasoning,
                "totalTokenCount": usage.prompt + usage.output,
            },
            "modelVersion": model,
        }

    def events(self, answer: Answer, model: str) -> list[bytes]:
        return [event(self.document(answer, model))]

    def error_body(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": "UNAVAILABLE"}}

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(503, message))
