"""What a gate serves under its own address, and the gate that a command starts."""
