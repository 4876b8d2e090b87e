"""Who may use the dashboard. Passwords and tokens are stored only as digests."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from tieout.errors import TieoutError, suggestion
from tieout.hub import dimensions
from tieout.hub import tables as t
from tieout.hub.columns import now

ANALYST = "analyst"
ROLES = ("viewer", ANALYST)
PASSWORD_LENGTHS = range(12, 1025)
user, token = t.user.c, t.token.c


@dataclass(frozen=True)
class User:
    name: str
    role: str


def every(link: sa.Connection) -> list[User]:
    return [User(*row) for row in link.execute(sa.select(user.name, user.role).order_by(user.name))]


def exist(link: sa.Connection) -> bool:
    return link.scalar(sa.select(user.name).limit(1)) is not None


def add(link: sa.Connection, name: str, role: str, password: str | None) -> None:
    """In place of any user of that name, whose logins end. With no password, only tokens work."""
    if not re.fullmatch(r"[\w.@+-]{1,100}", name):
        raise TieoutError("A user's name is up to 100 letters, digits and . @ + - _")
    if role not in ROLES:
        raise TieoutError(f"There is no role '{role}'. {suggestion(role, ROLES)}")
    if password is not None and len(password) not in PASSWORD_LENGTHS:
        raise TieoutError(
            f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters."
        )
    link.execute(t.token.delete().filter_by(user_name=name).where(token.expires_at.is_not(None)))
    link.execute(t.user.delete().filter_by(name=name))
    stored = password and _hashed(password, secrets.token_hex(16))
    link.execute(t.user.insert().values(name=name, role=role, password_hash=stored))


def remove(link: sa.Connection, name: str) -> None:
    _require(link, name)
    link.execute(t.token.delete().filter_by(user_name=name))
    link.execute(t.user.delete().filter_by(name=name))


def new_token(link: sa.Connection, name: str, lasts: timedelta | None = None) -> str:
    """One that `lasts` is a login. One that does not replaces the user's last."""
    _require(link, name)
    ended = (
        token.expires_at < now()
        if lasts
        else sa.and_(token.user_name == name, token.expires_at.is_(None))
    )
    link.execute(t.token.delete().where(ended))
    secret = f"tieout_{secrets.token_urlsafe(32)}"
    link.execute(
        t.token.insert().values(
            digest=dimensions.digest(secret), user_name=name, expires_at=lasts and now() + lasts
        )
    )
    return secret


def end_token(link: sa.Connection, secret: str) -> None:
    link.execute(t.token.delete().filter_by(digest=dimensions.digest(secret)))


def by_token(link: sa.Connection, secret: str) -> User | None:
    rows = sa.select(user.name, user.role).join(t.token, token.user_name == user.name)
    is_valid = sa.or_(token.expires_at.is_(None), token.expires_at > now())
    row = link.execute(rows.where(token.digest == dimensions.digest(secret), is_valid)).first()
    return None if row is None else User(*row)


def has_password(link: sa.Connection, name: str, password: str) -> bool:
    """It takes as long for a name that is not known."""
    stored = (
        link.scalar(sa.select(user.password_hash).filter_by(name=name.replace("\0", "")))
        or "scrypt$$"
    )
    return hmac.compare_digest(stored, _hashed(password, stored.split("$")[1]))


def _hashed(password: str, salt: str) -> str:
    key = hashlib.scrypt(
        password.encode(errors="replace"), salt=salt.encode(), n=2**15, r=8, p=3, maxmem=2**26
    )
    return f"scrypt${salt}${key.hex()}"


def _require(link: sa.Connection, name: str) -> None:
    if name not in (known := [each.name for each in every(link)]):
        raise TieoutError(f"There is no user '{name}'. {suggestion(name, known)}")
