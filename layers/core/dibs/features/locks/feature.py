from dibs.claims import engine
from dibs.features.locks import routes
from dibs.features.locks.news import NewsRow
from dibs.features.locks.rows import LockRow
from dibs.runtime.feature import Feature

FEATURE = Feature(routes=routes.router, rows=[LockRow, NewsRow], sweeps={LockRow: engine.expire})
