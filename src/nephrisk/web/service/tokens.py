"""The signed JWTs of CDS Hooks clients, checked against keys that were given in advance."""

import heapq
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jwt

from nephrisk.arguments import Location
from nephrisk.errors import InputError

LEEWAY_SECONDS = 60  # for clocks that differ
LONGEST_LIFE_SECONDS = 3600  # each token is remembered until it expires
SHORTEST_RSA_BITS = 2048

_RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]


class TokenError(Exception):
    """Its message holds nothing from the token."""


class _Key(NamedTuple):
    public: Any
    algorithms: list[str]


class Tokens:
    """`issuers` maps each client's `iss` to its JWK Set file. A token's `jku` is never followed."""

    def __init__(self, issuers: Mapping[str, Location]) -> None:
        self._keys = {issuer: _read_keys(Path(path)) for issuer, path in issuers.items()}
        self._seen: set[tuple[str, str]] = set()
        self._expiries: list[tuple[int, tuple[str, str]]] = []

    def check(self, token: str, url: str) -> None:
        try:
            unchecked = jwt.decode_complete(token, options={"verify_signature": False})
            issuer, name = str(unchecked["payload"].get("iss")), str(unchecked["header"].get("kid"))
            key = self._keys.get(issuer, {}).get(name)
            if key is None:
                raise TokenError("its iss and kid name no trusted key")
            claims = jwt.decode(
                token,
                key.public,
                key.algorithms,
                {"require": ["iss", "aud", "exp", "iat", "jti"]},
                audience=url,
                leeway=LEEWAY_SECONDS,
            )
        except jwt.ExpiredSignatureError:
            raise TokenError("it has expired") from None
        except jwt.InvalidAudienceError:
            raise TokenError("its aud is not the service's public URL with the path that was called") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError):
            raise TokenError("it is not a rightly signed JWT with iss, aud, exp, iat and jti") from None
        self._spend((issuer, claims["jti"]), int(claims["exp"]) + LEEWAY_SECONDS)

    def _spend(self, nonce: tuple[str, str], expiry: int) -> None:
        now = time.time()
        if expiry > now + LONGEST_LIFE_SECONDS + 2 * LEEWAY_SECONDS:
            raise TokenError(f"it lasts over {LONGEST_LIFE_SECONDS // 60} minutes")
        while self._expiries and self._expiries[0][0] < now - 1:
            self._seen.remove(heapq.heappop(self._expiries)[1])
        if nonce in self._seen:
            raise TokenError("its jti has been used before")
        self._seen.add(nonce)
        heapq.heappush(self._expiries, (expiry, nonce))


def _read_keys(path: Path) -> dict[str, _Key]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Save the client's public keys (its JWK Set) there.")
    try:
        entries = [each for each in json.loads(path.read_bytes())["keys"] if each.get("use", "sig") == "sig"]
        keys = {str(each["kid"]): _public_key(each) for each in entries}
    except (ValueError, KeyError, TypeError, AttributeError, jwt.PyJWTError):
        keys = {}
    if not keys:
        raise InputError(
            f'{path} is not a JWK Set of public keys. It must be {{"keys": [...]}}, where each key has a kid, is EC '
            f"or RSA of at least {SHORTEST_RSA_BITS} bits, and has no private part."
        )
    return keys


def _public_key(entry: dict[str, Any]) -> _Key:
    key = jwt.PyJWK(entry)
    if "d" in entry or key.key_type not in ("EC", "RSA"):
        raise ValueError("not a public key")
    if key.key_type == "RSA" and key.key.key_size < SHORTEST_RSA_BITS:
        raise ValueError("too short")
    return _Key(key.key, _RSA_ALGORITHMS if key.key_type == "RSA" and "alg" not in entry else [key.algorithm_name])
