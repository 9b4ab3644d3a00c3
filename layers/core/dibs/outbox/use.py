"""What a use hands to the workers that all uses share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from dibs.claims.rows import R
from dibs.config.schema import Config
from dibs.model.effects import Effect
from dibs.services import Services

E = TypeVar("E", bound=Effect)


@dataclass(frozen=True)
class Watcher(Generic[R]):
    row: type[R]
    effects: Callable[[R, R, Config], Iterable[Effect]] = lambda _old, _new, _config: ()
    """What follows from the change of an old row into a new one. Pure."""
    sweep: Callable[[Services, R], None] | None = None
    """Deals with a row whose `due_at` has passed. It is called every minute until that changes."""


@dataclass(frozen=True)
class Performer(Generic[E]):
    effect: type[E]
    perform: Callable[[Services, E], None]
    """Raises `DeliveryFailed` to be tried again. It may be called again after it succeeded."""
    give_up: Callable[[Services, E, str], None] | None = None
    """Told why the effect failed for good. By default, Dibs raises an alert that says so."""
    patience: timedelta = timedelta(hours=1)


@dataclass(frozen=True)
class Use:
    watchers: Sequence[Watcher[Any]] = ()
    performers: Sequence[Performer[Any]] = ()
    ticks: Sequence[Callable[[Services, datetime], None]] = ()
    """Called every minute, at least once, with the time for which the tick was scheduled."""


def watcher_for(uses: Iterable[Use], pk: str) -> Watcher[Any]:
    kind = pk.partition("#")[0]
    return {watcher.row.kind: watcher for use in uses for watcher in use.watchers}[kind]
