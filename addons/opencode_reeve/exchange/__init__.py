"""One request's way through the gate: the lists of steps and of row consumers, and their run."""
