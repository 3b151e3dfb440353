"""The main providers, known without the catalog. The catalog has no address for several of them."""

from dataclasses import dataclass

from ..dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES, Dialect


@dataclass(frozen=True)
class Builtin:
    base_url: str
    dialects: tuple[Dialect, ...]
    key_variables: tuple[str, ...] = ()
    small_model: str | None = None
    other_urls: tuple[str, ...] = ()


BUILTIN = {
    "anthropic": Builtin(
        "https://api.anthropic.com/v1", (ANTHROPIC,), ("ANTHROPIC_API_KEY",), "claude-haiku-4-5"
    ),
    "openai": Builtin(
        "https://api.openai.com/v1",
        (RESPONSES, CHAT),
        ("OPENAI_API_KEY",),
        "gpt-5.4-mini",
        other_urls=("https://chatgpt.com/backend-api/codex",),
    ),
    "google": Builtin(
        "https://generativelanguage.googleapis.com/v1beta",
        (GEMINI,),
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "gemini-flash-lite-latest",
    ),
    "deepseek": Builtin(
        "https://api.deepseek.com", (CHAT,), ("DEEPSEEK_API_KEY",), "deepseek-flash"
    ),
    "openrouter": Builtin(
        "https://openrouter.ai/api/v1", (CHAT, RESPONSES), ("OPENROUTER_API_KEY",)
    ),
    "opencode": Builtin(
        "https://opencode.ai/inference/openai/v1",
        (CHAT,),
        ("OPENCODE_API_KEY",),
        other_urls=("https://opencode.ai/inference", "https://opencode.ai/zen"),
    ),
    "opencode-go": Builtin(
        "https://opencode.ai/inference/go/openai/v1",
        (CHAT,),
        ("OPENCODE_API_KEY",),
        other_urls=("https://opencode.ai/inference/go", "https://opencode.ai/zen/go"),
    ),
    "xai": Builtin("https://api.x.ai/v1", (RESPONSES, CHAT), ("XAI_API_KEY",)),
    "groq": Builtin("https://api.groq.com/openai/v1", (CHAT,), ("GROQ_API_KEY",)),
    "mistral": Builtin(
        "https://api.mistral.ai/v1", (CHAT,), ("MISTRAL_API_KEY",), "mistral-small-latest"
    ),
    "cerebras": Builtin("https://api.cerebras.ai/v1", (CHAT,), ("CEREBRAS_API_KEY",)),
    "moonshotai": Builtin("https://api.moonshot.ai/v1", (CHAT,), ("MOONSHOT_API_KEY",)),
    "zai": Builtin("https://api.z.ai/api/paas/v4", (CHAT,), ("ZHIPU_API_KEY",)),
    "zhipuai": Builtin("https://open.bigmodel.cn/api/paas/v4", (CHAT,), ("ZHIPU_API_KEY",)),
    "minimax": Builtin("https://api.minimax.io/anthropic/v1", (ANTHROPIC,), ("MINIMAX_API_KEY",)),
    "github-copilot": Builtin("https://api.githubcopilot.com", (CHAT, RESPONSES)),
}

# Hosts that take only a subscription's login, which is never a fallback target's credential.
SUBSCRIPTION_HOSTS = ("chatgpt.com", "*.githubcopilot.com")

# Providers whose host names hold the user's own resource, region or plan.
HOST_GLOBS = {
    "azure": ("*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"),
    "google-vertex": ("aiplatform.googleapis.com", "*-aiplatform.googleapis.com"),
    "github-copilot": ("api.*.githubcopilot.com",),
}
