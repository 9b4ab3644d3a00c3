"""`dibs key`."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import UTC, datetime

from dibs.cli.commands import (
    Commands,
    Failure,
    add_reason,
    duration,
    paragraphs,
    say,
    show,
    table,
    utf8,
    when,
)
from dibs.cli.stack import add_stack_options, stack_of
from dibs.client import Client, Refused
from dibs.model.keys import KeyStatus, KeyView, Revoked, Scope
from dibs.model.limits import Limit, describe

_WHAT_ENDS = [
    "The unlisted keys that it made end with it.",
    "Work that the holders of these keys do themselves is stopped, even if a key has expired:",
    "queued work never begins, and running work is asked to stop.",
    "The orchestrator's builds are not stopped:",
    "running ones go on, and queued ones will still begin.",
    "To stop one of those, run: dibs cancel APP DEPLOYMENT_ID",
]


def register(commands: Commands) -> None:
    keys = commands.group("key", "Create, list and revoke API keys.")
    parser = keys.add("create", create)
    parser.add_argument(
        "--scope",
        type=_list,
        action="extend",
        required=True,
        help=f"any of {', '.join(Scope)}; repeat it, or use commas",
    )
    for kind in Limit:
        prefix = "db/*" if kind is Limit.ALERTS else "acme-*"
        parser.add_argument(
            f"--{kind.noun}",
            dest=kind.value,
            type=_list,
            action="extend",
            metavar="NAME",
            help=f"limit the key to this {kind.noun}, or to a prefix: '{prefix}'",
        )
    parser.add_argument("--expires-in", type=duration, metavar="DURATION")
    parser.add_argument("--name", type=utf8, help="who or what uses it; its actions show this name")
    keys.add("list", list_keys)
    add_reason(parser := keys.add("revoke", revoke))
    parser.add_argument("key", metavar="ID_OR_KEY")
    parser.add_argument(
        "--descendants", action="store_true", help="also revoke the listed keys that come from it"
    )
    add_stack_options(keys.add("rotate", rotate))
    add_stack_options(keys.add("retire", retire))


def create(options: Namespace) -> None:
    """Create an API key, and print it."""
    limits = _limits(options)
    key = Client().create_key(
        options.scope,
        **{kind.value: names for kind, names in limits.items()},
        expires_in=options.expires_in,
        name=options.name,
    )
    if not options.json:
        say(f"Created {key.id}. The key is shown only now.")
    if limits and {Scope.ADMIN, Scope.OPERATE} & {each.lower() for each in options.scope}:
        say(f"It is limited to {describe(limits)}. It touches nothing else, and manages no keys.")
    show(options, key, key.key)


def _limits(holder: Namespace | KeyView) -> dict[Limit, list[str]]:
    return {kind: names for kind in Limit if (names := getattr(holder, kind))}


def list_keys(options: Namespace) -> None:
    """List the API keys, but for those that were made to last an hour at most."""
    found = sorted(Client().keys(), key=lambda key: key.created_at)
    show(options, found, *(_table(found) if found else ["No keys on record."]))


def _table(keys: list[KeyView]) -> list[str]:
    headings = ["ID", "NAME", "STATUS", "SCOPES", "LIMITED TO", "CREATED BY", "EXPIRES"]
    return table(headings, list(map(_row, keys)))


def _row(key: KeyView) -> list[object]:
    limits = "; ".join(f"{kind.noun} {','.join(names)}" for kind, names in _limits(key).items())
    scopes, creator = ",".join(key.scopes), key.creator or key.created_by
    return [key.id, key.name, key.status, scopes, limits, creator, when(key.expires_at)]


def revoke(options: Namespace) -> None:
    """Revoke an API key, given its id or the key itself, and stop its work."""
    revoked = Client().revoke_key(
        options.key, descendants=options.descendants, reason=options.reason
    )
    is_known = revoked.record or revoked.descendants
    if not is_known and options.key.strip() == revoked.id:
        raise Failure(
            f"Revoked {revoked.id}, but there is no record of such a key. That is expected if it "
            "lasts an hour at most, expired over 30 days ago, or Dibs 0.1.0 made it. Otherwise the "
            "id is mistyped and your key still works: find it with `dibs key list`."
            + "".join(f"\n{line}" for line in _WHAT_ENDS)
        )
    if not is_known and not _is_signed_here(options.key):
        raise Failure(
            "This Dibs did not sign that key, so it may still work. Check that all of it was "
            "copied, and that DIBS_URL names the stack that made it."
        )
    show(options, revoked, *paragraphs([[_headline(revoked), *_WHAT_ENDS], *_family(revoked)]))


def _headline(revoked: Revoked) -> str:
    record = revoked.record
    key = f"{revoked.id} ({record.name})" if record and record.name else revoked.id
    if record and record.expires_at and record.expires_at <= datetime.now(UTC):
        return f"{key} expired at {when(record.expires_at)}, and is now revoked too."
    return f"{key} stops working within a minute."


def _family(revoked: Revoked) -> Iterator[list[str]]:
    if ended := [key for key in revoked.descendants if key.status is KeyStatus.REVOKED]:
        yield ["These keys come from it, and are revoked too:", *_table(ended)]
    # The work of an expired key goes on, so it is named with those that are active.
    if left := [
        k for k in revoked.descendants if k.status in (KeyStatus.ACTIVE, KeyStatus.EXPIRED)
    ]:
        yield [
            "These keys come from it, and are not revoked. They and their work live on:",
            *_table(left),
            f"To end them too, run: dibs key revoke {revoked.id} --descendants",
        ]


def _is_signed_here(key: str) -> bool:
    """Dibs checks a key's signature before its expiry, its revocation and its scopes."""
    try:
        next(Client(key=key).apps(), None)
    except Refused as refusal:
        return not refusal.problem.not_issued
    return True


def rotate(options: Namespace) -> None:
    """Add a signing key. All existing API keys keep working."""
    with stack_of(options) as stack:
        from dibs.features.keys import signing

        starts = signing.rotate(stack.settings, stack.operator, stack.clock.now()).signs_from
    advice = "After that, replace each API key and ping URL, and then run `dibs key retire`."
    show(options, {"signs_from": starts}, f"A new key signs from {when(starts)}. {advice}")


def retire(options: Namespace) -> None:
    """End every API key, token and ping URL from before the last rotation took effect."""
    with stack_of(options) as stack:
        from dibs.features.keys import signing

        count = len(signing.retire(stack.settings, stack.operator, stack.clock.now()))
    if not count:
        raise Failure("No signing key is out of use. Run `dibs key rotate`, and wait two minutes.")
    ending = "The older API keys and ping URLs stop working within a minute."
    show(options, {"retired": count}, f"Retired. {ending}")


def _list(text: str) -> list[str]:
    return [each.strip() for each in utf8(text).split(",")]
