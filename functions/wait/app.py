from dibs.handlers.wait import handler as handler
