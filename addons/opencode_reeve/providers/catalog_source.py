"""Fetches the catalog, and keeps its last good copy on disk."""

import asyncio
import hashlib
import importlib
import logging
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

from ..config import paths
from ..config.files import write_private
from .catalog import Catalog

logger = logging.getLogger(__name__)

DEFAULT_SOURCE = "https://models.dev/api.json"
TTL_SECONDS = 6 * 3600
MAX_BYTES = 64 << 20  # about ten times today's size
_TIMEOUT_SECONDS = 30


class CatalogUnavailableError(Exception):
    pass


@dataclass(frozen=True)
class CatalogSource:
    location: str  # a URL, a file, or nothing for no catalog

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("https://", "http://"))

    @property
    def file(self) -> Path:
        if not self.is_remote:
            return Path(self.location).expanduser()
        return (
            paths.cache_dir()
            / f"models-{hashlib.sha256(self.location.encode()).hexdigest()[:8]}.json"
        )

    def last_good(self) -> tuple[Catalog, float]:
        """The copy on disk, and for how many more seconds it is fresh. Blocks."""
        if self.location:
            try:
                age = time.time() - self.file.stat().st_mtime
                return Catalog(self.file.read_bytes()), TTL_SECONDS - age if age >= 0 else 0
            except (OSError, ValueError) as error:
                if not self.is_remote:
                    logger.warning("Reeve cannot read the catalog %s: %s", self.file, error)
        return Catalog(), 0

    async def fetch(self, tls: ssl.SSLContext, proxy: str | None) -> Catalog:
        # Slow to import, and most starts find a fresh copy.
        httpx = await asyncio.to_thread(importlib.import_module, "httpx")
        content = bytearray()
        try:
            # The environment's HTTPS_PROXY may well be this very process.
            client = await asyncio.to_thread(
                httpx.AsyncClient, verify=tls, proxy=proxy, trust_env=False, follow_redirects=True
            )
            async with (
                client,
                client.stream("GET", self.location, timeout=_TIMEOUT_SECONDS) as reply,
            ):
                if not reply.is_success:
                    raise CatalogUnavailableError(f"HTTP {reply.status_code}")
                async for chunk in reply.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_BYTES:
                        raise CatalogUnavailableError(f"larger than {MAX_BYTES >> 20} MB")
            catalog = Catalog(bytes(content))
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise CatalogUnavailableError(str(error) or type(error).__name__) from error
        if not catalog.listings:
            raise CatalogUnavailableError("it lists no provider")
        try:
            await asyncio.to_thread(write_private, self.file, bytes(content))
        except OSError as error:
            logger.warning("Reeve cannot keep a copy of the catalog: %s", error)
        return catalog
