from dibs.handlers.sweep import handler as handler
