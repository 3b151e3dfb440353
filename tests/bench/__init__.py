"""python -m tests.bench: no proxy, bare mitmdump and Reeve, interleaved in one run."""
