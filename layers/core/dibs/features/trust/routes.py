"""The route that exchanges a token for a key. It is open to all, so a refusal explains nothing."""

from collections.abc import Mapping

from msgspec import structs

from dibs.config.trust import TrustRule
from dibs.features.trust import rules
from dibs.features.trust.issuers import IssuerUnreachable, key_sets
from dibs.features.trust.rules import Untrusted
from dibs.features.trust.tokens import IdToken
from dibs.model.durations import Duration
from dibs.model.keys import ExchangeRequest, KeyRequest, NewKey, Permissions
from dibs.model.problems import Code, Rejected
from dibs.runtime.http.routing import Access, Reply, Request, Router
from dibs.runtime.keys.signed import issue_key, signing_keyring
from dibs.runtime.services import Services
from dibs.system.telemetry import correlation_id, log, log_warning

router = Router()

KEY_LASTS = Duration(minutes=15)


@router.route(
    "POST /v1/keys/exchange",
    Access.ANYONE,
    answers={201: NewKey},
    refusals=[
        *(Code.INVALID_REQUEST, Code.UNAUTHORIZED, Code.TOO_LARGE),
        *(Code.INTERNAL_ERROR, Code.STORE_UNREACHABLE, Code.ISSUER_UNREACHABLE),
    ],
    largest_body=20_000,
)
def exchange_token(services: Services, _request: Request, body: ExchangeRequest) -> Reply:
    """Exchange an OIDC token that meets a trust rule for a key that lasts 15 minutes."""
    keyring, config = signing_keyring(services.settings), services.settings.config
    try:
        token = IdToken(body.token)
        name = _rule_for(services, config.trust, token)
    except Untrusted as cause:
        advice = "That OIDC token is not valid, or meets no trust rule."
        raise _refusal(Code.UNAUTHORIZED, advice, cause) from None
    except IssuerUnreachable as cause:
        advice = "That OIDC token could not be checked. Try again shortly."
        raise _refusal(Code.ISSUER_UNREACHABLE, advice, cause) from None
    rule = structs.asdict(config.trust[name])
    request = KeyRequest(
        **{field: rule[field] for field in Permissions.__struct_fields__},
        name=rules.bearer_of(token.claims),
        expires_in=KEY_LASTS,
    )
    now, maker = services.clock.now(), config.maker_for(name)
    key = issue_key(keyring, request, now, via=f"trust.{name}", makers=[maker])
    log("token exchanged", key_id=key.id, rule=name, bearer=request.name)
    return Reply(201, key)


def _rule_for(services: Services, trust: Mapping[str, TrustRule], token: IdToken) -> str:
    """The signature comes last, so that only a token which would be let in can cause a fetch."""
    names = rules.matching(trust, token.claims)
    token.check_time(services.clock.now())
    for name in names:
        if token.is_signed_by(key_sets(services, trust[name])):
            return name
    raise Untrusted(f"it meets trust.{names[0]}, but none of that issuer's keys signed it")


def _refusal(code: Code, advice: str, cause: Exception) -> Rejected:
    log_warning("token refused", cause=str(cause))
    return Rejected(code, f"{advice} The stack's logs have the cause under {correlation_id.get()}.")
