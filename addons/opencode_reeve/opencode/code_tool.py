"""v2's `execute` tool, whose JavaScript is where MCP tools are called."""

import re

# A script that only calls a few tools is short, and the patterns below must stay quick.
_MAX_CHARACTERS = 8000

_MEMBER = r"""(?:\.(\w+)|\[["']([\w-]+)["']\])"""
_TOOL_OR_INERT = re.compile(
    rf"(?<![\w$.])tools{_MEMBER}{_MEMBER}\s*\("
    r"""|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`(?:\\.|\$(?!\{)|[^`\\$])*+`|//.*"""
)
_HARMLESS_CALL = re.compile(
    r"(?:(?<![\w$.])(?:await|return|if|for|Promise\.all(?:Settled)?|JSON\.(?:parse|stringify)"
    r"|console\.log)|\.(?:slice|substring|join|push|trim))\s*\("
    r"|\.(?:map|filter)\((?:async )?(?=(?:\w+|\([\w, ]*\))\s*=>)"
)
# What the first pattern left of a quote, a comment or a regex could hide a call.
_OTHER_CALL = re.compile(r"""[\w$.)\]}]\s*\(|["'`/\\]""")


def mcp_tools_in(code: str) -> list[str] | None:
    """The MCP tools that a script calls, as `server_tool`. None if it may call anything else."""
    if len(code) > _MAX_CHARACTERS:
        return None
    called = ["_".join(filter(None, names)) for names in _TOOL_OR_INERT.findall(code) if any(names)]
    bare = _TOOL_OR_INERT.sub(lambda match: "," if match.lastindex else " ", code)
    return None if _OTHER_CALL.search(_HARMLESS_CALL.sub(",", bare)) else called
