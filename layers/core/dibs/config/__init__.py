"""`dibs.toml`: its schema and its reader. Nothing here knows AWS."""
