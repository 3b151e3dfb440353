"""Reeve's own GET requests, for lists of models."""

import asyncio
import importlib
import ssl

MAX_BYTES = 64 << 20  # about ten times the catalog's size
_TIMEOUT_SECONDS = 30


class DownloadError(Exception):
    pass


async def download(url: str, tls: ssl.SSLContext, proxy: str | None) -> bytes:
    # Slow to import, and most starts download nothing.
    httpx = await asyncio.to_thread(importlib.import_module, "httpx")
    content = bytearray()
    try:
        # The environment's HTTPS_PROXY may point at this process.
        client = await asyncio.to_thread(
            httpx.AsyncClient, verify=tls, proxy=proxy, trust_env=False, follow_redirects=True
        )
        async with client, client.stream("GET", url, timeout=_TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise DownloadError(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise DownloadError(f"larger than {MAX_BYTES >> 20} MB")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise DownloadError(str(error) or type(error).__name__) from error
    return bytes(content)
