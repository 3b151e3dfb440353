"""Fetches the catalog, and keeps its last good copy on disk."""

import asyncio
import hashlib
import logging
import os
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

from ..config import paths
from ..config.files import write_private
from .catalog import Catalog
from .download import DownloadError, download

logger = logging.getLogger(__name__)

TTL_SECONDS = 6 * 3600


def catalog_location() -> str:
    return os.environ.get("REEVE_CATALOG", "https://models.dev/api.json")


@dataclass(frozen=True)
class CatalogSource:
    """Where the catalog comes from, and where it is cached."""

    location: str  # a URL, a file, or empty for no catalog

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("https://", "http://"))

    @property
    def file(self) -> Path:
        if not self.is_remote:
            return Path(self.location).expanduser()
        checksum = hashlib.sha256(self.location.encode()).hexdigest()[:8]
        return paths.cache_dir() / f"models-{checksum}.json"

    def last_good(self) -> tuple[Catalog, float]:
        """The copy on disk, and for how many more seconds it is fresh. Blocks."""
        if self.location:
            try:
                age = time.time() - self.file.stat().st_mtime
                return Catalog(self.file.read_bytes()), TTL_SECONDS - age if age >= 0 else 0
            except (OSError, ValueError) as error:
                if not self.is_remote:
                    logger.warning("Reeve cannot read REEVE_CATALOG, %s: %s", self.file, error)
        return Catalog(), 0

    async def fetch(self, tls: ssl.SSLContext, proxy: str | None) -> Catalog:
        """Raises DownloadError."""
        content = await download(self.location, tls, proxy)
        try:
            catalog = Catalog(content)
        except ValueError as error:
            raise DownloadError(str(error)) from error
        if not catalog.listings:
            raise DownloadError("the catalog lists no providers")
        try:
            await asyncio.to_thread(write_private, self.file, content)
        except OSError as error:
            logger.warning("Reeve cannot cache the models.dev catalog: %s", error)
        return catalog
