from dibs.handlers.alerts import handler as handler
