from dibs.features.keys import revocation, routes
from dibs.features.keys.revocation import MirrorRevocations, RevokedRow
from dibs.runtime.feature import EffectHandler, Feature
from dibs.runtime.http.resends import RequestRow
from dibs.runtime.keys.names import KeyRow

FEATURE = Feature(
    routes=routes.router,
    rows=[KeyRow, RevokedRow, RequestRow],
    handlers=[EffectHandler(MirrorRevocations, revocation.mirror)],
    sweeps={RevokedRow: revocation.sweep},
)
