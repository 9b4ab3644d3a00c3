"""Signing keys and configuration, kept in Parameter Store so that they need no table."""

import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from botocore.exceptions import ClientError
from msgspec import Struct, structs

from dibs.config.packing import pack, unpack
from dibs.config.pushed import PushedConfig
from dibs.config.schema import Config
from dibs.config.secrets import Secret, redacted
from dibs.model.codec import decode, encode
from dibs.model.events import LoggedEvent
from dibs.model.ids import digest
from dibs.model.keys import RULE_PREFIX
from dibs.model.problems import StoreUnreachable
from dibs.runtime.keys.keyring import Keyring, Revocations
from dibs.system.aws import Aws, error_code, reaching
from dibs.system.clock import Clock
from dibs.system.telemetry import log_fault

# Separate parameters, so that each function's role can be given only those that it needs.
_KINDS: dict[str, type] = {
    "keyring": Keyring,
    "revoked": Revocations,
    "config": PushedConfig,
    "credentials": Config,
}
_LONGEST_REFRESH = 0.4
_LONGEST_OVERDUE_REFRESH = 2
_SECONDS_TO_APPEAR = 10
_RETRY_AFTER = timedelta(seconds=5)


class _Cached(Struct, frozen=True):
    value: Any
    asked_at: datetime
    """When the read began. Lambda may freeze it for hours before it ends."""
    fresh_until: datetime


class Settings:
    """Reads are cached for `max_age`, and served stale while Parameter Store fails."""

    def __init__(
        self,
        aws: Aws,
        clock: Clock,
        path: str,
        max_age: timedelta,
        defaults: Callable[[], Config] = Config,
    ) -> None:
        self._aws = aws
        self._clock = clock
        self._path = path
        self._max_age = max_age
        self._defaults = defaults
        self._cache: dict[str, _Cached] = {}
        self._lock = threading.Lock()

    @property
    def keyring(self) -> Keyring:
        # Whoever checks keys needs these too, and one call fetches all three.
        keyring: Keyring = self._get("keyring", "revoked", "config")
        if not keyring.keys:  # So that the first key works as soon as `dibs init` has printed it.
            self.forget()
        return keyring

    @property
    def revoked(self) -> Revocations:
        revoked: Revocations = self._get("revoked")
        return revoked

    @property
    def config(self) -> PushedConfig:
        """The configuration with every secret and destination blanked."""
        config: PushedConfig = self._get("config")
        return config

    @property
    def credentials(self) -> Config:
        """The whole configuration, for the functions that call destinations."""
        config: Config = self._get("credentials")
        return config

    def is_revoked(self, lineage: Sequence[str]) -> bool:
        """Whether a key was revoked or its rule removed, given its id and those of its makers."""
        if lineage and lineage[-1].startswith(RULE_PREFIX):
            cached = self._cache.get("config")
            read_at = cached.asked_at if cached else self._clock.now()
            if self.config.has_removed(lineage[-1], read_at):
                return True
        return bool(lineage) and not self.revoked.ids.isdisjoint(lineage)

    def forget(self) -> None:
        """Make the next read a fresh one."""
        self._cache = {}

    def push_config(self, config: Config, event: LoggedEvent | None = None) -> None:
        public = redacted(self.config.replaced_by(config, event, self._clock.now()))
        pack(public)  # So that one which is too large changes neither parameter.
        # Credentials first, so that nothing is routed to a destination before it can be called.
        self._put("credentials", encode(config))
        self._put("config", public)

    def create_keyring(self, keyring: Keyring) -> Keyring:
        """Store the first keyring and return it, or else the one that another caller stored."""
        try:
            self._put("keyring", encode(keyring), overwrite=False)
        except StoreUnreachable as error:
            cause = error.__cause__
            if not isinstance(cause, ClientError) or error_code(cause) != "ParameterAlreadyExists":
                raise
            return self._await_keyring()
        return keyring  # A read just after a write can miss it.

    def push_keyring(self, keyring: Keyring) -> None:
        self._put("keyring", encode(keyring))

    def push_revoked(self, revoked: Revocations) -> None:
        self._put("revoked", encode(revoked))

    def newest_token(self, pushed: Secret) -> Secret:
        """What has replaced a refresh token of the configuration, or else that token."""
        kept = self._read([_token_name(pushed)])
        return next((decode(unpack(packed), Secret) for packed in kept.values()), pushed)

    def keep_token(self, pushed: Secret, replacement: Secret) -> None:
        self._put(_token_name(pushed), encode(replacement))

    def _await_keyring(self) -> Keyring:
        for _ in range(_SECONDS_TO_APPEAR):
            if (keyring := self.keyring).keys:
                return keyring
            self._clock.sleep(1)
        raise StoreUnreachable("Parameter Store does not show the signing key yet")

    def _get(self, name: str, *companions: str) -> Any:
        cached, now = self._cache.get(name), self._clock.now()
        if cached and now < cached.fresh_until:
            return cached.value
        names = (name, *companions)
        if not (cached and self._max_age and self._cache.keys() >= set(names)):
            return self._refresh(names, now)[name]
        # With an older copy in hand, no caller should wait long for a newer one. But after an idle
        # spell, a short wait would let a revoked key in whenever the first read is a little slow.
        is_overdue = "revoked" in names and now - cached.asked_at > self._max_age + _RETRY_AFTER
        patience = _LONGEST_OVERDUE_REFRESH if is_overdue else _LONGEST_REFRESH
        try:
            return self._clock.within(patience, lambda: self._refresh(names, now))[name]
        except (StoreUnreachable, TimeoutError):
            log_fault("serving stale settings")
            self._put_off_refresh(names)
            return cached.value

    def _refresh(self, names: tuple[str, ...], asked_at: datetime) -> dict[str, Any]:
        values = self._fetch(names)
        with self._lock:
            for name, value in values.items():
                kept = self._cache.get(name)
                if kept is None or kept.asked_at <= asked_at:
                    self._cache[name] = _Cached(value, asked_at, asked_at + self._max_age)
        return values

    def _put_off_refresh(self, names: tuple[str, ...]) -> None:
        retry_at = self._clock.now() + min(self._max_age, _RETRY_AFTER)
        with self._lock:
            for name in names:
                if kept := self._cache.get(name):
                    self._cache[name] = structs.replace(
                        kept, fresh_until=max(kept.fresh_until, retry_at)
                    )

    def _fetch(self, names: tuple[str, ...]) -> dict[str, Any]:
        stored = self._read(names)
        return {name: self._unpack(name, stored.get(name)) for name in names}

    def _read(self, names: Iterable[str]) -> dict[str, str]:
        with reaching("Parameter Store"):
            found = self._aws.client("ssm").get_parameters(
                Names=[f"{self._path}/{name}" for name in names], WithDecryption=True
            )
        return {each["Name"].rpartition("/")[2]: each["Value"] for each in found["Parameters"]}

    def _unpack(self, name: str, packed: str | None) -> Any:
        value: Any = decode(unpack(packed) if packed else b"{}", _KINDS[name])
        return value.over(self._defaults()) if isinstance(value, Config) else value

    def _put(self, name: str, text: bytes, *, overwrite: bool = True) -> None:
        packed = pack(text)
        self._cache.pop(name, None)
        with reaching("Parameter Store"):
            self._aws.client("ssm").put_parameter(
                Name=f"{self._path}/{name}",
                Value=packed,
                Type="String" if name in {"config", "revoked"} else "SecureString",
                Tier="Intelligent-Tiering",
                Overwrite=overwrite,
            )


def _token_name(pushed: Secret) -> str:
    """Named after the pushed token, so that no older one's replacement stands in for a new one."""
    return f"refresh-tokens/{digest(str(pushed))}"
