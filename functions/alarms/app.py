from dibs.handlers.alarms import handler as handler
