"""opencode's built-in model catalog, cut down to the models that the tests use.

opencode prepares some 9,000 models at every start, which is up to half of what a short run costs.
The entries are read from the binary, so that each model keeps the settings that it ships with.
"""

import json
import mmap
import re
import subprocess

_KEPT = {
    "amazon-bedrock": "amazon.nova-pro-v1:0",
    "anthropic": "claude-(sonnet|haiku)-4-5",
    "cerebras": ".*",  # the plugin hooks this provider in v1
    "deepseek": ".*",
    "github-copilot": r"gpt-[\d.]+(-luna)?",
    "google": "gemini-(2.5-pro|3.5-flash|flash-lite-latest)",
    "openai": r"gpt-[\d.]+(-mini|-luna)?",
    "opencode": "big-pickle",
}


def write(opencode, file):
    with (
        opencode.binary.open("rb") as binary,
        mmap.mmap(binary.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        read = _read_v1(program, opencode.binary) if opencode.version == "v1" else _read_v2(program)
    providers = {name: entry for name, entry in read.items() if name in _KEPT}
    for name, pattern in _KEPT.items():
        models = providers[name]["models"]
        providers[name]["models"] = {
            key: model for key, model in models.items() if re.fullmatch(pattern, key)
        }
    file.write_text(json.dumps(providers), encoding="utf-8")
    return file


def _read_v1(program, binary):
    """v1 holds it as a JavaScript literal, which the binary's own Bun can evaluate."""
    start = re.search(rb'typeof(\{"?[\w-]+"?:\{id:"[\w-]+",env:\[)', program).start(1)
    literal = program[start : program.find(b'>"u"', start)]
    script = b"await Bun.write(Bun.stdout, JSON.stringify(%b))" % literal
    return json.loads(subprocess.check_output([binary, "-"], input=script, env={"BUN_BE_BUN": "1"}))


def _read_v2(program):
    """v2 holds it as JSON in UTF-16."""
    first_provider = program.find('":{"models":{"'.encode("utf-16-le"))
    start = program.rfind('{"'.encode("utf-16-le"), 0, first_provider)
    return json.JSONDecoder().raw_decode(program[start:].decode("utf-16-le", "replace"))[0]
