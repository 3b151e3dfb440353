"""The agents, their subagents, the limits on both, and checks made by code."""
