"""Reeve's options, and the settings of mitmproxy's that it depends on."""

from collections.abc import Sequence

from mitmproxy import options
from mitmproxy.addonmanager import Loader

from ..providers.catalog_source import catalog_location

_TCP_TIMEOUT_SECONDS = 3600  # mitmproxy's 600 would disconnect a slow model
_HIDE_REEVES_FLOWS = r'!~u "^http://(127.0.0.1|localhost):[0-9]+/(reeve/|[a-z]+.(js|css)$)"'


def add_options(loader: Loader) -> None:
    loader.add_option(
        "reeve_config",
        str,
        "",
        "The file of chains and providers. Default: ~/.config/opencode/reeve/fallback.jsonc.",
    )
    loader.add_option(
        "reeve_home", str, "", "The folder of the ledger. Default: REEVE_HOME, else ~/.reeve."
    )
    loader.add_option(
        "reeve_hosts",
        Sequence[str],
        [],
        "More hosts to decrypt and treat as model hosts, as globs such as *.llm.example.",
    )
    loader.add_option(
        "reeve_catalog",
        str,
        catalog_location(),
        "The URL or file of the models.dev catalog. If empty, Reeve uses no catalog.",
    )


def adjust_mitmproxy(settings: options.Options) -> None:
    settings.update(
        connection_strategy="lazy",  # else a dead provider fails before any hook sees the request
        http2=False,  # it would allow a client five flows to the relay at a time
        tcp_timeout=max(settings.tcp_timeout, _TCP_TIMEOUT_SECONDS),
    )
    for name in ("dumper_filter", "view_filter", "save_stream_filter"):
        if name in settings and not getattr(settings, name):
            settings.update(**{name: _HIDE_REEVES_FLOWS})
