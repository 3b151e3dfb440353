"""The agents, their children, the limits on both, and checks made by code."""
