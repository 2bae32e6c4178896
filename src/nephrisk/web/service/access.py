"""Who may call the service."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Mapping, Sequence

from fastapi import HTTPException, Request

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.web.service.tokens import TokenError, Tokens

SHORTEST_KEY = 32

_SIGN_IN = (
    "It needs this service's key. Reload the page, and give the key as the password, with any user name. If you "
    "don't have it, ask whoever runs the service."
)
_NO_KEY = "This service takes only an EHR's tokens. Ask whoever runs it to set a key, with --key-file."
_ORIGIN = r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d{1,5})?"
_HOST = re.compile(r"\[?(.*?)\]?(:\d{0,5})?")


def is_loopback(host: str) -> bool:
    """Judged by the text alone: a name that resolves to this machine now may not later."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    """With neither a `key` nor `issuers`, anyone on this machine may call, and nobody else."""

    def __init__(
        self,
        key: str | None = None,
        issuers: Mapping[str, Location] | None = None,
        public_url: str | None = None,
        origins: Sequence[str] = (),
    ) -> None:
        if key is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_KEY},}}", key):
            raise InputError(
                f"The key must be {SHORTEST_KEY} or more ASCII characters, without spaces. Make one with: "
                'python -c "import secrets; print(secrets.token_urlsafe())"'
            )
        if bool(issuers) != bool(public_url) or (
            public_url and not re.fullmatch(rf"(?i){_ORIGIN}(/[^?#]*)?", public_url)
        ):
            raise InputError(
                "--trust and --public-url go together. Tokens are addressed to the URL by which the EHR calls the "
                "service, so give it as in --public-url https://risk.example.org."
            )
        self.origins = [origin.lower().rstrip("/") for origin in origins]
        if not all(re.fullmatch(_ORIGIN, origin) for origin in self.origins):
            raise InputError("Give each origin in full, with no * or path: --allow-origin https://ehr.example.org.")
        self._key = key.encode() if key else None
        self._tokens = Tokens(issuers) if issuers else None
        self._public_url = (public_url or "").rstrip("/")

    @property
    def authenticated(self) -> bool:
        return bool(self._key or self._tokens)

    def check(self, request: Request) -> None:
        path, origin = request.scope["path"], request.headers.get("origin")
        if origin is not None and origin not in self.origins:
            raise HTTPException(403, "Calls from web pages are off. To allow one, serve with --allow-origin.")
        if not self.authenticated:
            # A web page can point its own name at 127.0.0.1 (DNS rebinding), but it can't choose the Host header.
            host = _HOST.fullmatch(request.headers.get("host", "")[:100])
            if not (host and is_loopback(host[1])):
                raise HTTPException(400, "Without authentication, the service answers only as localhost or 127.0.0.1.")
        elif path != "/health":
            self._authenticate(request.headers.get("authorization", ""), path)

    def _authenticate(self, header: str, path: str) -> None:
        scheme, _, credentials = header.partition(" ")
        scheme, credentials = scheme.lower(), credentials.strip()
        # A browser can't send a bearer key, so the calculator, and only it, also takes the key as a password.
        in_browser = path == "/" and self._key is not None
        challenge = {"WWW-Authenticate": 'Basic realm="nephrisk"' if in_browser else "Bearer"}
        offered = {"bearer": credentials.encode(), "basic": _password(credentials) if in_browser else b""}
        if self._key and hmac.compare_digest(offered.get(scheme, b""), self._key):
            return
        if not (self._tokens and scheme == "bearer"):
            advice = "Send the right key or token, in the header Authorization: Bearer."
            raise HTTPException(401, (_SIGN_IN if in_browser else _NO_KEY) if path == "/" else advice, challenge)
        try:
            self._tokens.check(credentials, self._public_url + path)
        except TokenError as error:
            raise HTTPException(401, f"The token is refused: {error}.", challenge) from None


def _password(credentials: str) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
