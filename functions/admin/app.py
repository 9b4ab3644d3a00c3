from dibs.handlers.admin import handler as handler
