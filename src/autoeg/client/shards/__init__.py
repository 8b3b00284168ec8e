"""One table over several replay shards, behind the same calls."""
