from dibs.handlers.deliver import handler as handler
