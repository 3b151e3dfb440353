"""The page's files. They hold no data, so they need no token."""

from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
FILES = {f"/{path.name}": path.read_bytes() for path in _FOLDER.iterdir() if path.suffix in _TYPES}
FILES["/"] = FILES["/index.html"]


async def serve(request: web.Request) -> web.Response:
    name = request.path.rpartition("/")[2] or "index.html"
    headers = {
        "content-type": f"{_TYPES[Path(name).suffix]}; charset=utf-8",
        "content-security-policy": _POLICY,
        "x-content-type-options": "nosniff",
        "cache-control": "no-cache",
    }
    return web.Response(body=FILES[f"/{name}"], headers=headers)
