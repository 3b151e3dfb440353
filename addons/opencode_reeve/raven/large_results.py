"""Results that opencode would cut a second time on their way back from the subagent."""

import asyncio
import hashlib
import logging
from pathlib import Path

from cachetools import LRUCache

from ..config.files import write_private

logger = logging.getLogger(__name__)

_CACHED_CHARACTERS = 8 << 20


class LargeResultStore:
    def __init__(self, home: Path) -> None:
        self._folder = home / "raven" / "results"
        self._cache: LRUCache[str, str] = LRUCache(_CACHED_CHARACTERS, getsizeof=len)

    async def put(self, text: str) -> str | None:
        content = text.encode(errors="surrogatepass")
        name = hashlib.sha256(content).hexdigest()[:32]
        try:
            await asyncio.to_thread(write_private, self._folder / name, content)
        except OSError as error:
            logger.warning("Reeve cannot keep a long search result: %s", error)
            return None
        return name

    async def get(self, name: str) -> str | None:
        if name in self._cache:
            return self._cache[name]
        try:
            content = await asyncio.to_thread((self._folder / name).read_bytes)
        except OSError:
            return None
        text = content.decode(errors="surrogatepass")
        if len(text) < _CACHED_CHARACTERS:
            self._cache[name] = text
        return text
