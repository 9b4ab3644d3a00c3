from dibs.features.trust import routes
from dibs.runtime.feature import Feature

FEATURE = Feature(routes=routes.router)
