from dibs.handlers.mail import handler as handler
