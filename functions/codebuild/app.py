from dibs.handlers.codebuild import handler as handler
