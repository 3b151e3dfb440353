"""A client that keeps a conversation going through an official SDK, as an agent would."""

from . import sdks
from .wire import ANTHROPIC, CHAT, HISTORY_KEYS, RESPONSES


class Conversation:
    def __init__(self, api, url, proxy, model, opening, **settings):
        self.api, self._address = api, (api, url, proxy, model)
        self.history = api.request(model, text=opening)[HISTORY_KEYS[api]]
        self.settings = settings

    def step(self, **options):
        """Ask, and answer each call with a result that names it."""
        fields = self.settings | {HISTORY_KEYS[self.api]: self.history}
        read = sdks.ask(*self._address, tools=["read"], history=fields, **options)
        self.history += read.turn + self._results(read) if read.calls else read.turn
        return read

    def say(self, text):
        self.history += self.api.request("", text=text)[HISTORY_KEYS[self.api]]

    def _results(self, read):
        answers = [
            (call_id, name, f"Text of {arguments['path']}")
            for call_id, (name, arguments) in zip(read.call_ids, read.calls, strict=True)
        ]
        if self.api is CHAT:
            return [
                {"role": "tool", "tool_call_id": call_id, "content": text}
                for call_id, _, text in answers
            ]
        if self.api is RESPONSES:
            return [
                {"type": "function_call_output", "call_id": call_id, "output": text}
                for call_id, _, text in answers
            ]
        if self.api is ANTHROPIC:
            blocks = [
                {"type": "tool_result", "tool_use_id": call_id, "content": text}
                for call_id, _, text in answers
            ]
            return [{"role": "user", "content": blocks}]
        parts = [
            {"functionResponse": {"name": name, "response": {"output": text}}}
            for _, name, text in answers
        ]
        return [{"role": "user", "parts": parts}]
