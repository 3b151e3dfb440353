"""The page's files. They hold no data, so they need no token."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_FILES = {f"/{path.name}": path.read_bytes() for path in _FOLDER.iterdir() if path.suffix in _TYPES}


def file_at(path: str) -> tuple[bytes, dict[str, str]] | None:
    """Its content and headers."""
    name = path or "/index.html"
    if name not in _FILES:
        return None
    return _FILES[name], {
        "content-type": f"{_TYPES[Path(name).suffix]}; charset=utf-8",
        "content-security-policy": _POLICY,
        "x-content-type-options": "nosniff",
        "cache-control": "no-cache",
    }
