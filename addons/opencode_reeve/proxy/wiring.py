"""What an opencode needs in order to go through Reeve. This does not import mitmproxy."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..config import jsonc
from ..config.variables import CA_VARIABLES, client_variables
from ..crew import roster
from ..dialects.jsonio import Json, objects
from ..fallback.tiers import TIERS
from ..opencode.accounts import accounts_in, read_accounts
from ..opencode.config_files import project_documents
from ..opencode.entries import additions, as_config, names_in
from ..opencode.launch import ALIASES, CONFIG_VARIABLES, LAUNCH_HEADER, Launch, with_host_from
from ..opencode.program import Program
from ..opencode.recent_models import last_used_model
from ..providers.catalog_source import CatalogSource, catalog_location
from ..providers.network import certificates_in
from ..providers.registry import OWN_PROVIDER, Registry, bypasses_proxy, host_of
from ..raven import prompts
from . import launcher

_CONTENT = "OPENCODE_CONFIG_CONTENT"
# A chain's models differ. opencode compacts by this, or when a tier says that it must.
_TIER_LIMITS = {"context": 200_000, "output": 32_000}


@dataclass(frozen=True)
class Wired:
    link: launcher.Link
    launch: Launch
    env: dict[str, str]


def hosts_in(documents: list[Json]) -> list[str]:
    return [host_of(it.base_url) for it in accounts_in(documents).values() if it.base_url]


def config_entries(
    url: str, documents: list[Json], *, with_servers: bool = False, with_crew: bool = True
) -> Json:
    """All of Reeve's entries for opencode's config, given the user's own."""
    tier = {
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": _TIER_LIMITS,
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "Reeve",
        "options": {"baseURL": f"{url}/v1", "apiKey": "none"},
        "models": {ref.partition("/")[2]: tier for ref in TIERS},
    }
    ravens = prompts.config_entries(documents, with_servers=with_servers)
    return _merged(
        {"provider": {OWN_PROVIDER: provider} | _default_keepers(documents)},
        ravens,
        roster.config_entries(documents) if with_crew else {},
    )


def _default_keepers(documents: list[Json]) -> Json:
    """With no model chosen, v1 takes one of a provider that its config names, if it names any.

    Empty entries for those that it would have chosen from keep the tiers from becoming the default.
    """
    if (
        names_in(documents, "provider")
        or any("model" in it for it in documents)
        or last_used_model()
    ):
        return {}
    registry = Registry(CatalogSource(catalog_location()).last_good()[0], read_accounts()[0], {})
    return {name: {} for name in (*registry.with_credentials(), "opencode")}


@contextmanager
def wired(program: Program, home: Path, *, with_crew: bool = True) -> Iterator[Wired]:
    """A gate, and the environment for one opencode. Raises GateError and ConfigError."""
    documents = project_documents(Path.cwd())
    with launcher.gate(home) as link, TemporaryDirectory(prefix="reeve-") as folder:
        name, url = secrets.token_hex(8), link.address.url
        content = _config(program, link, name, documents, with_crew)
        env = os.environ | {_CONTENT: json.dumps(content)}
        marked = url if "@" in url else url.replace("//", f"//{LAUNCH_HEADER}:{name}@")
        for group in client_variables(marked, _bundle(Path(link.address.ca_bundle), Path(folder))):
            env |= group
        launch = Launch(
            name, {it: env[it] for it in CONFIG_VARIABLES if it in env}, hosts_in(documents)
        )
        with launcher.lease(link.http, launch):
            yield Wired(link, launch, env)


def _config(
    program: Program, link: launcher.Link, launch: str, documents: list[Json], with_crew: bool
) -> Json:
    entries = config_entries(link.url, documents, with_crew=with_crew)
    ours = as_config(additions(entries, documents))
    users = jsonc.parse(os.environ.get(_CONTENT, ""), Path(_CONTENT)).value
    headers = {LAUNCH_HEADER: launch}
    if "@" in link.address.url:
        headers["proxy-authorization"] = launcher.proxy_login(link.address.url)
    moved: dict[str, Json] = {OWN_PROVIDER: {"baseURL": f"{link.url}/v1", "headers": headers}}
    for name, account in accounts_in(documents).items():
        if name != OWN_PROVIDER and account.base_url and bypasses_proxy(account.base_url):
            moved[name] = {"baseURL": with_host_from(ALIASES, account.base_url)}
    # In one document, v2's form of an entry hides v1's.
    in_v2_form = users.get("providers") or {}
    addresses = [
        {"providers": {name: {"settings": it}}}
        if name in in_v2_form
        else {"provider": {name: {"options": it}}}
        for name, it in moved.items()
    ]
    skills = _skills(program, [users] if program.is_v2 else documents)
    return _merged(ours, users, *addresses) | {"skills": skills}


def _skills(program: Program, documents: list[Json]) -> Json | list[str]:
    """A later list replaces an earlier one, so this one has the user's folders too."""
    given = [it.get("skills") for it in documents]
    lists = [
        *(it for it in given if isinstance(it, list)),
        *(it.get("paths") for it in objects(given)),
    ]
    folders = list(
        dict.fromkeys([*(path for it in lists for path in it or ()), str(roster.SKILLS)])
    )
    urls = [url for it in objects(given) for url in it.get("urls") or ()]
    return [*folders, *urls] if program.is_v2 else {"paths": folders, "urls": urls}


def _bundle(gates: Path, folder: Path) -> Path:
    """The gate may have been started in a shell that had other certificates than this one."""
    known = certificates_in(gates)
    files = filter(None, map(os.environ.get, CA_VARIABLES))
    own = [it for file in files for it in certificates_in(Path(file))]
    if set(own) <= set(known):
        return gates
    (folder / gates.name).write_text("\n".join([*dict.fromkeys(known + own), ""]), encoding="ascii")
    return folder / gates.name


def _merged(*documents: Json) -> Json:
    merged: dict[str, Any] = {}
    for key, value in (item for document in documents for item in document.items()):
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else value
    return merged
