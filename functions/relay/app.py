from dibs.handlers.relay import handler as handler
