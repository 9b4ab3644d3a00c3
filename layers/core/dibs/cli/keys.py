"""`dibs key`."""

from argparse import Namespace

from dibs.cli.commands import Commands, duration, say, show, utf8
from dibs.client import Client
from dibs.model.keys import Scope


def register(commands: Commands) -> None:
    keys = commands.group("key", "Create and revoke API keys.")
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
    keys.add("revoke", revoke).add_argument("id", metavar="KEY_ID")


def create(options: Namespace) -> None:
    """Create an API key, and print it."""
    key = Client().create_key(options.scope, apps=options.app, expires_in=options.expires_in)
    if not options.json:
        say(f"Created {key.id}. Keep that id to revoke it; the key is shown only now.")
    show(options, key, key.key)


def revoke(options: Namespace) -> None:
    """Revoke an API key."""
    Client().revoke_key(options.id)
    show(options, {"id": options.id}, f"{options.id} stops working within a minute")


def _list(text: str) -> list[str]:
    return [each.strip() for each in utf8(text).split(",")]
