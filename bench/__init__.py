"""The GPU overhead benchmark: python3 -m bench. docs/benchmark.md describes the method."""
