"""API keys and claim tokens. Both are signed, so checking one needs no table."""
