"""What `reeve setup --yes` of Reeve 0.1 wrote.

`fresh` had no config. `own` had before.jsonc, and was given --with-servers.
"""

from .mitmdump import ROOT

FIXTURES = ROOT / "tests" / "fixtures" / "first_setup"


def install(name, home, *, record=True):
    """Returns opencode's config file."""
    [config] = (FIXTURES / name).glob("opencode.json*")
    places = {config: home / ".config" / "opencode" / config.name}
    if record:
        places[config.with_name("setup.json")] = home / ".reeve" / "setup.json"
    for source, place in places.items():
        text = source.read_text(encoding="utf-8").replace("<home>", home.as_posix())
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(text.replace("<packages>", (ROOT / "addons").as_posix()).encode())
    return places[config]
