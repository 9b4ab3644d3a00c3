from dibs.handlers.exchange import handler as handler
