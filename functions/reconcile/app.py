from dibs.handlers.reconcile import handler as handler
