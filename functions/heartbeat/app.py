from dibs.handlers.heartbeat import handler as handler
