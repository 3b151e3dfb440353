"""What the gates of one home share: notes, cooldowns, spend, subagents, and who is running."""
