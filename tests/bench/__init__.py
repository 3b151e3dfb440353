"""The benchmarks. docs/speed.md says how to run each."""
