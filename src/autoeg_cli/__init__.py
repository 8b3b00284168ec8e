"""The `autoeg` command: the only place where services are put together."""
