"""Real opencode, offline, with nothing set but an API key and the variables that Reeve prints."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from . import opencode_catalog
from .mitmdump import REEVE, ROOT, bare_environment
from .wire import ANTHROPIC, CHAT, GEMINI, RESPONSES

_OFFLINE = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "npm_config_offline": "true",
}
# Bun's optimising compilers and its collector cost a short run more than they save.
_SHORT_RUN = {
    "BUN_JSC_useFTLJIT": "0",
    "BUN_JSC_useWarmUpMarkedBlocks": "0",
    "BUN_JSC_thresholdForJITAfterWarmUp": "3000",
    "BUN_JSC_thresholdForOptimizeAfterWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeAfterLongWarmUp": "20000",
    "BUN_JSC_thresholdForOptimizeSoon": "20000",
    "BUN_JSC_gcMaxHeapSize": str(32 << 20),
}
KEY = "sk-opencode-secret"
_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "DEEPSEEK_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")

# For each API: opencode's provider, a model, and the small one that Reeve knows for it.
MODELS = {
    CHAT: ("deepseek", "deepseek-v4-pro", "deepseek-flash"),
    RESPONSES: ("openai", "gpt-5.2", "gpt-5.4-mini"),
    ANTHROPIC: ("anthropic", "claude-sonnet-4-5", "claude-haiku-4-5"),
    GEMINI: ("google", "gemini-2.5-pro", "gemini-flash-lite-latest"),
}


def model_of(api):
    return "/".join(MODELS[api][:2])


@dataclass
class Opencode:
    version: str
    binary: Path
    variables: dict = field(default_factory=dict)

    @classmethod
    def find(cls, version):
        binary = ROOT / ".tools" / f"opencode-{version}" / "node_modules" / ".bin" / "opencode"
        if not (binary.exists() and shutil.which("rg")):
            stop = pytest.fail if os.environ.get("REEVE_REQUIRE_TOOLS") else pytest.skip
            stop(f"needs ripgrep and opencode {version}; .ci/run installs them")
        return cls(version, binary)

    def tuned(self, folder):
        """The same opencode, set to start at half the cost. Its catalog goes into `folder`."""
        catalog = opencode_catalog.write(self, folder / f"models-{self.version}.json")
        variables = {"OPENCODE_MODELS_PATH": str(catalog), "OPENCODE_DISABLE_FILEWATCHER": "1"}
        return replace(self, variables=_SHORT_RUN | variables)

    def skip_install(self, home):
        """Has v1 take its plugin package as installed. Else it tries npm at every start."""
        if self.version == "v1":
            folder, package = home / ".config" / "opencode", "@opencode-ai/plugin"
            (folder / "node_modules" / package).mkdir(parents=True)
            lock = {"packages": {"": {"dependencies": {package: "*"}}}}
            (folder / "package-lock.json").write_text(json.dumps(lock))

    def path_argument(self, file):
        """For the tools that read and write a file."""
        return {"filePath" if self.version == "v1" else "path": str(file)}

    @property
    def shell_tool(self):
        return "bash" if self.version == "v1" else "shell"

    @property
    def subagent_tool(self):
        return "task" if self.version == "v1" else "subagent"

    def dispatch(self, agent, prompt, **more):
        key = "subagent_type" if self.version == "v1" else "agent"
        return self.subagent_tool, {
            "description": prompt[:20],
            "prompt": prompt,
            key: agent,
            **more,
        }

    def environment(self, home, project):
        """For `reeve` commands, which find opencode by it."""
        env = bare_environment(home) | _OFFLINE | self.variables | dict.fromkeys(_KEYS, KEY)
        return env | {"PWD": str(project), "REEVE_OPENCODE": str(self.binary), "REEVE_CATALOG": ""}

    def run(
        self,
        gate,
        project,
        api,
        *arguments,
        prompt="Find the needle.",
        config=None,
        title=False,
        model=None,
        wired=False,
        **variables,
    ):
        """By the gate's variables, unless `reeve run` has it `wired`."""
        env = self.environment(gate.home, project) | ({} if wired else gate.variables) | variables
        if config:
            given = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
            env["OPENCODE_CONFIG_CONTENT"] = json.dumps(given | config)
        command = [*REEVE, "run"] if wired else [self.binary]
        command += ["run", "--model", model or model_of(api), *arguments]
        command += ["--standalone"] if self.version == "v2" and not wired else []
        command += [] if title else ["--title", "test"]
        done = subprocess.run(
            command,
            input=prompt,
            env=env,
            cwd=project,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        # opencode exits with 1 after any failed step, even one that it then retried with success.
        assert done.returncode == 0 or "All done." in done.stdout, done.stderr + gate.output
        if gate.is_running:
            gate.settle()
        return done.stdout + done.stderr
