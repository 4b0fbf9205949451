"""Who is asking: passwords, the limit on attempts, and sessions."""

import hashlib
import hmac
import secrets
import threading
import time
import unicodedata
from base64 import b64decode
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from skyspeck.live.config.console import TOKEN_USER, ConsoleConfig, Role, UserConfig
from skyspeck.live.storage.store import Store

NOTE = "sessions"
SESSION_S = 30 * 24 * 3600
"""A session lasts this long from its last use, so a console on the wall is never signed out."""
RENEW_AFTER_S = 24 * 3600
MOST_SESSIONS = 1000
ATTEMPTS_SPAN_S = 300
MOST_BY_NAME_AND_ADDRESS, MOST_BY_ADDRESS, MOST_BY_NAME = 5, 20, 50


class User(NamedTuple):
    name: str | None
    role: Role


class Session(NamedTuple):
    password: str
    """A digest of the user's password hash, so that a new password ends the session."""
    used: float


class TooManyAttemptsError(Exception):
    pass


def hash_password(password: str) -> str:
    return PasswordHasher().hash(_normalised(password))


def token_cookie(token: str) -> tuple[str, str]:
    """The cookie's name and value. The name differs between sites, since cookies ignore ports."""
    digest = hmac.new(token.encode(), b"console session", hashlib.sha256).hexdigest()
    return f"skyspeck-{digest[:6]}", digest


class Access:
    """Sessions outlast a restart. The store holds only digests of their keys."""

    def __init__(self, current_config: Callable[[], ConsoleConfig], store: Store) -> None:
        self._current_config, self._store = current_config, store
        self._first_config = current_config()
        kept = store.recall(NOTE, {"cookie": f"skyspeck-user-{secrets.token_hex(3)}", "open": {}})
        self.cookie_name: str = kept["cookie"]
        self._sessions = {digest: Session(*session) for digest, session in kept["open"].items()}
        self._attempts: deque[tuple[float, str, str]] = deque()
        self._lock = threading.Lock()
        self._hashing = threading.Lock()  # Each check takes 64 MB and a core.
        self.end_orphaned_sessions()

    @property
    def config(self) -> ConsoleConfig:
        """A reload cannot move the socket, so it may not remove the login from one on a network."""
        config, first = self._current_config(), self._first_config
        return first if config.is_open and not first.listen.is_loopback else config

    def user_of(self, authorization: str, cookies: Mapping[str, str]) -> User | None:
        config = self.config
        if config.is_open:
            return User(None, "administrator")
        scheme, _, offered = authorization.partition(" ")
        is_bearer, secret = scheme.lower() == "bearer", config.token
        if not is_bearer and (user := self._user_of_session(cookies.get(self.cookie_name, ""))):
            return user
        if secret and not is_bearer:
            name, secret = token_cookie(secret)
            offered = cookies.get(name, "")
        is_right = secret and hmac.compare_digest(offered.encode(), secret.encode())
        return User(TOKEN_USER, "administrator") if is_right else None

    def stream_user_of(self, authorization: str, cookies: Mapping[str, str]) -> User | None:
        """Like `user_of`, but also takes `stream_token`, which video systems give as a password."""
        scheme, _, login = authorization.partition(" ")
        if (secret := self.config.stream_token) and scheme.lower() == "basic":
            with suppress(ValueError):
                if hmac.compare_digest(b64decode(login).partition(b":")[2], secret.encode()):
                    return User(None, "viewer")
        return self.user_of(authorization, cookies)

    def sign_in(self, name: str, password: str, address: str) -> str | None:
        """The new session's key, or None if the name or the password is wrong."""
        users, name = self.config.user, _folded(name)
        user = next((user for user in users if _folded(user.name) == name), None)
        attempt, is_right = self._count_attempt(name, address), False
        # An unknown name takes as long as a known one.
        for checked in [user] if user else users[:1]:
            with self._hashing, suppress(VerificationError):
                is_right = PasswordHasher().verify(checked.password_hash, _normalised(password))
        if user:  # An unknown name is not logged, since it may be a password in the wrong field.
            action = "signed in" if is_right else "gave a wrong password"
            self._store.record(user.name, action, detail=f"from {address}")
        if not (user and is_right):
            return None
        with self._lock:
            self._attempts = deque(x for x in self._attempts if x[1:] != attempt)
        key = secrets.token_urlsafe()
        self._set_session(key, Session(_fingerprint(user), time.time()))
        return key

    def sign_out(self, cookies: Mapping[str, str], name: str | None, address: str) -> None:
        self._set_session(cookies.get(self.cookie_name, ""), None)
        self._store.record(name, "signed out", detail=f"from {address}")

    def end_orphaned_sessions(self) -> None:
        """Deletes removed users' sessions, so that adding a user again signs in no old device."""
        with self._lock:
            self._keep(self._sessions)

    def _user_of_session(self, key: str) -> User | None:
        session = self._sessions.get(_digest(key))
        if session is None or time.time() - session.used > SESSION_S:
            return None
        if time.time() - session.used > RENEW_AFTER_S:
            self._set_session(key, session._replace(used=time.time()))
        users = (user for user in self.config.user if _fingerprint(user) == session.password)
        return next((User(user.name, user.role) for user in users), None)

    def _set_session(self, key: str, session: Session | None) -> None:
        with self._lock:
            others = [item for item in self._sessions.items() if item[0] != _digest(key)]
            added = {_digest(key): session} if session else {}
            self._keep(dict(others[-MOST_SESSIONS:]) | added)

    def _keep(self, sessions: dict[str, Session]) -> None:
        passwords = set(map(_fingerprint, self.config.user))
        self._sessions = {digest: x for digest, x in sessions.items() if x.password in passwords}
        self._store.remember(NOTE, {"cookie": self.cookie_name, "open": self._sessions})

    def _count_attempt(self, name: str, address: str) -> tuple[str, str]:
        """Counts before the password is checked, or simultaneous attempts would all get through."""
        with self._lock:
            while self._attempts and self._attempts[0][0] < time.monotonic() - ATTEMPTS_SPAN_S:
                self._attempts.popleft()
            names_here = [x for _, x, place in self._attempts if place == address]
            if (
                names_here.count(name) >= MOST_BY_NAME_AND_ADDRESS
                or len(names_here) >= MOST_BY_ADDRESS
                or sum(x == name for _, x, _ in self._attempts) >= MOST_BY_NAME
            ):
                raise TooManyAttemptsError
            self._attempts.append((time.monotonic(), name, address))
        return name, address


def _normalised(text: str) -> str:
    """Keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFKC", text)


def _folded(name: str) -> str:
    return " ".join(_normalised(name).casefold().split())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _fingerprint(user: UserConfig) -> str:
    return _digest(f"{user.name}\n{user.password_hash}")
