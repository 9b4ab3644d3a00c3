"""The event log. Other features' rows say what happened, and this stores and lists it."""
