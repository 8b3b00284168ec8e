"""Messages generated from proto/autoeg/v1 by scripts/generate_stubs.sh."""
