from dibs.handlers.locks import handler as handler
