"""`dibs key`."""

from argparse import Namespace

from dibs.cli.commands import Commands, Failure, duration, say, show, table, utf8, when
from dibs.cli.stack import add_stack_options, stack_of
from dibs.client import Client, Refused
from dibs.model.keys import KeyView, Scope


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
    parser.add_argument(
        "--app", type=_list, action="extend", help="limit the key to an app, or a prefix: 'acme-*'"
    )
    parser.add_argument("--expires-in", type=duration, metavar="DURATION")
    parser.add_argument("--name", type=utf8, help="what the key is for, to find it in the list")
    keys.add("list", list_keys)
    keys.add("revoke", revoke).add_argument("key", metavar="ID_OR_KEY")
    add_stack_options(keys.add("rotate", rotate))
    add_stack_options(keys.add("retire", retire))


def create(options: Namespace) -> None:
    """Create an API key, and print it."""
    key = Client().create_key(
        options.scope, apps=options.app, expires_in=options.expires_in, name=options.name
    )
    if not options.json:
        say(f"Created {key.id}. The key is shown only now.")
    if options.app and Scope.ADMIN in options.scope:
        say(
            f"It can read, publish, build, freeze and unpublish {', '.join(options.app)}, and "
            "nothing else. For keys, alerts, jobs, locks or inboxes, create one without --app."
        )
    show(options, key, key.key)


def list_keys(options: Namespace) -> None:
    """List the API keys, but for those that were made to last an hour at most."""
    found = sorted(Client().keys(), key=lambda key: key.created_at)
    headings = ["ID", "NAME", "STATUS", "SCOPES", "APPS", "CREATED BY", "EXPIRES"]
    show(
        options,
        found,
        *(table(headings, list(map(_row, found))) if found else ["No keys on record."]),
    )


def _row(key: KeyView) -> list[object]:
    scopes, apps = ",".join(key.scopes), ",".join(key.apps or ["all"])
    return [key.id, key.name, key.status, scopes, apps, key.created_by, when(key.expires_at)]


def revoke(options: Namespace) -> None:
    """Revoke an API key, given its id or the key itself."""
    revoked = Client().revoke_key(options.key)
    if revoked.record is None and options.key.strip() == revoked.id:
        raise Failure(
            f"Revoked {revoked.id}, but there is no record of such a key. That is expected if it "
            "lasts an hour at most, or Dibs 0.1.0 made it. Otherwise the id is mistyped and your "
            "key still works: find it with `dibs key list`."
        )
    if revoked.record is None and not _is_signed_here(options.key):
        raise Failure(
            "This Dibs did not sign that key, so it may still work. Check that all of it was "
            "copied, and that DIBS_URL names the stack that made it."
        )
    name = f" ({revoked.record.name})" if revoked.record and revoked.record.name else ""
    show(options, revoked, f"{revoked.id}{name} stops working within a minute")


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
    advice = "After that, replace each API key, and then run `dibs key retire`."
    show(options, {"signs_from": starts}, f"A new key signs from {when(starts)}. {advice}")


def retire(options: Namespace) -> None:
    """End every API key and token that was issued before the last rotation took effect."""
    with stack_of(options) as stack:
        from dibs.features.keys import signing

        count = len(signing.retire(stack.settings, stack.operator, stack.clock.now()))
    if not count:
        raise Failure("No signing key is out of use. Run `dibs key rotate`, and wait two minutes.")
    show(options, {"retired": count}, "Retired. The older API keys stop working within a minute.")


def _list(text: str) -> list[str]:
    return [each.strip() for each in utf8(text).split(",")]
