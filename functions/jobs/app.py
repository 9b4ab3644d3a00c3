from dibs.handlers.jobs import handler as handler
