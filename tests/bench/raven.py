"""python -m tests.bench.raven: real opencode searches mitmproxy's source, with Raven on and off."""

import shutil
import subprocess
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import mitmproxy

from tests.opencode.agent import follows
from tests.support import certificates
from tests.support.mitmdump import Gate
from tests.support.opencode import MODELS, Opencode
from tests.support.provider import Provider, says
from tests.support.wire import CHAT

VERBATIM_BYTES = 8192
GREPS = [
    "class HTTPFlow",
    "def requestheaders",
    "ssl_insecure",
    "connection_strategy",
    "OptionsError",
    "TODO",
    "raise ValueError",
    "import asyncio",
    "ctx.options",
    "logger.warning",
    "websocket",
    "upstream",
    "async def",
    "content-encoding",
    "except Exception",
    "@command.command",
]
GLOBS = ["**/*tls*", "addons/*.py", "**/*.py", "**/__init__.py"]
COMMANDS = [
    "grep -rn 'add_option' --include=*.py .",
    "rg -n 'flow.response' addons",
    "rg -n 'def __init__' proxy",
    "rg -n -C3 'tcp_timeout' -t py",
    "rg -n -i 'certificate' -t py",
    "grep -rn 'timestamp_end' --include=*.py . | head -40",
    "rg -l 'dataclass'",
    "find . -name '*.py'",
    "git grep -n 'yield commands'",
    "rg -n -A8 'def configure' addons",
    "grep -n 'def ' http.py",
    "ls -R proxy",
    "rg 'isinstance' -t py proxy",
    "cd net && rg -n 'headers'",
]
# As long as the prompt allows a real model's note to be.
NOTE = "Finding: " + "the code does this there, and so on. " * 25


def run(opencode, gate, provider, project, searches):
    """For each search: its result as the model saw it, seconds, and the cheap model's calls."""
    _, model, small = MODELS[CHAT]
    provider.reset()
    provider.script(model, follows(*searches))
    provider.script(small, says(NOTE))
    opencode.run(gate, project, CHAT)
    turns = [at for at, seen in enumerate(provider.seen) if seen.model == model]
    assert len(turns) == len(searches) + 1, "a turn was spent on something other than a search"
    results = provider.seen[-1].history.results
    return [
        (len(result.encode()), provider.seen[b].at - provider.seen[a].at, b - a - 1)
        for result, (a, b) in zip(results, pairwise(turns), strict=True)
    ]


def report(opencode, gate, provider, project):
    searches = [("grep", {"pattern": it, "include": "*.py"}) for it in GREPS]
    searches += [("glob", {"pattern": it}) for it in GLOBS]
    by_tool = len(searches)
    searches += [(opencode.shell_tool, {"command": it}) for it in COMMANDS]
    measured = []
    for enabled in (False, True):
        gate.configure({"enabled": enabled}, gate.raven_file)
        measured.append(run(opencode, gate, provider, project, searches))
    pairs = list(zip(*measured, strict=True))
    long = [off[0] / on[0] for off, on in pairs if off[0] > VERBATIM_BYTES]
    added = [on[1] - off[1] for off, on in pairs]
    figures = [
        f"{len(long)} of {len(pairs)}",
        f"{median(long):.1f}",
        f"{sum(off[0] for off, _ in pairs) // 1000} to {sum(on[0] for _, on in pairs) // 1000}",
        sum(on[2] for off, on in pairs if off[0] <= VERBATIM_BYTES),
        *(f"{median(it):.2f}, {max(it):.2f}" for it in (added[:by_tool], added[by_tool:])),
    ]
    print(f"| {opencode.version} |", *(f"{it} |" for it in figures))


def main():
    print("| opencode | long results | times smaller, median | all results, KB ", end="")
    print("| model calls for short results | added to grep and glob, s: median, most | to shell |")
    print("| --- |" + " ---: |" * 6)
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        project, (ca, server) = folder / "mitmproxy", certificates.make(folder)
        ignored = shutil.ignore_patterns("__pycache__", "static")
        shutil.copytree(Path(mitmproxy.__file__).parent, project, ignore=ignored)
        for command in (["git", "init", "-q"], ["git", "add", "."]):
            subprocess.run(command, cwd=project, check=True)
        provider = Provider(server)
        for version in ("v1", "v2"):
            mode = f"upstream:http://127.0.0.1:{provider.proxy_port}"
            gate = Gate(folder / version, folder / "ca", "--mode", mode, env={"SSL_CERT_FILE": ca})
            try:
                report(Opencode.find(version), gate.start(), provider, project)
            finally:
                gate.stop()


if __name__ == "__main__":
    main()
