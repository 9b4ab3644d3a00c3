"""The primitive: rows, conditional writes, and claims that are decided by one such write."""
