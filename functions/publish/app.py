from dibs.handlers.publish import handler as handler
