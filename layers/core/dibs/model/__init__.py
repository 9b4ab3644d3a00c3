"""The public contract as types, shared by the service and its client. Nothing here knows AWS."""
