from dibs.handlers.inbox import handler as handler
