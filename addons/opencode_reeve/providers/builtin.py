"""The main providers, known without the catalog, which has no address for several of them."""

from dataclasses import dataclass

from ..dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES, Dialect


@dataclass
class Provider:
    """Where a provider is, which APIs it serves, and which variables may hold its key."""

    id: str
    base_url: str = ""  # empty if unknown
    dialects: tuple[Dialect, ...] = (CHAT,)
    variables: tuple[str, ...] = ()
    other_urls: tuple[str, ...] = ()  # requests to these are this provider's too
    own_address: bool = False  # the user gave the address, so the catalog's do not apply
    in_use: bool = True  # false for one that only the catalog names, unless its key is set

    def move_to(self, base_url: str) -> None:
        self.other_urls += (self.base_url,) if self.base_url else ()
        self.base_url, self.own_address = base_url, True


_PROVIDERS = (
    Provider("anthropic", "https://api.anthropic.com/v1", (ANTHROPIC,), ("ANTHROPIC_API_KEY",)),
    Provider(
        "openai",
        "https://api.openai.com/v1",
        (RESPONSES, CHAT),
        ("OPENAI_API_KEY",),
        other_urls=("https://chatgpt.com/backend-api/codex",),
    ),
    Provider(
        "google",
        "https://generativelanguage.googleapis.com/v1beta",
        (GEMINI,),
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    Provider("deepseek", "https://api.deepseek.com", (CHAT,), ("DEEPSEEK_API_KEY",)),
    Provider(
        "openrouter", "https://openrouter.ai/api/v1", (CHAT, RESPONSES), ("OPENROUTER_API_KEY",)
    ),
    Provider(
        "opencode",
        "https://opencode.ai/inference/openai/v1",
        variables=("OPENCODE_API_KEY",),
        other_urls=("https://opencode.ai/inference", "https://opencode.ai/zen"),
    ),
    Provider(
        "opencode-go",
        "https://opencode.ai/inference/go/openai/v1",
        variables=("OPENCODE_API_KEY",),
        other_urls=("https://opencode.ai/inference/go", "https://opencode.ai/zen/go"),
    ),
    Provider("xai", "https://api.x.ai/v1", (RESPONSES, CHAT), ("XAI_API_KEY",)),
    Provider("groq", "https://api.groq.com/openai/v1", (CHAT,), ("GROQ_API_KEY",)),
    Provider("mistral", "https://api.mistral.ai/v1", (CHAT,), ("MISTRAL_API_KEY",)),
    Provider("cerebras", "https://api.cerebras.ai/v1", (CHAT,), ("CEREBRAS_API_KEY",)),
    Provider("moonshotai", "https://api.moonshot.ai/v1", (CHAT,), ("MOONSHOT_API_KEY",)),
    Provider("zai", "https://api.z.ai/api/paas/v4", (CHAT,), ("ZHIPU_API_KEY",)),
    Provider("zhipuai", "https://open.bigmodel.cn/api/paas/v4", (CHAT,), ("ZHIPU_API_KEY",)),
    Provider("minimax", "https://api.minimax.io/anthropic/v1", (ANTHROPIC,), ("MINIMAX_API_KEY",)),
    Provider("github-copilot", "https://api.githubcopilot.com", (CHAT, RESPONSES)),
)
BUILTIN = {provider.id: provider for provider in _PROVIDERS}

# Hosts that accept only a subscription's login, which Reeve never uses for a fallback.
SUBSCRIPTION_HOSTS = ("chatgpt.com", "*.githubcopilot.com")

# Providers whose host names hold the user's own resource, region or plan.
HOST_GLOBS = {
    "azure": ("*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"),
    "google-vertex": ("aiplatform.googleapis.com", "*-aiplatform.googleapis.com"),
    "github-copilot": ("api.*.githubcopilot.com",),
}
