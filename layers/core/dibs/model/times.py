"""Times as people read them."""

TO_THE_SECOND = "%Y-%m-%dT%H:%M:%SZ"
"""The format of a UTC time in a message."""
