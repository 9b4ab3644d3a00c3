from dibs.handlers.probe import handler as handler
