"""Replay beside its peers: `python -m benchmarks.replay --help`."""
