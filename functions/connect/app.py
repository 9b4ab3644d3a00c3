from dibs.handlers.connect import handler as handler
