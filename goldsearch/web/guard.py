"""Decide who may ask what, before any route sees the request."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from goldsearch.web import peers
from goldsearch.web.replies import refusal

UPLOADS = "/api/uploads"
MOST_UPLOAD_BYTES = 64 << 20
_MOST_JSON_BYTES = 1 << 20
_HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "private, no-cache",
}
_NEEDS_TOKEN = "This server needs its token. Open the whole address that `goldsearch serve` printed."


@dataclass(frozen=True)
class Access:
    token: str
    names: frozenset[str] = frozenset()
    """Host names in lower case that are ours, besides localhost and the address that a request arrives at."""
    admits_owner: bool = False
    """Whether the programs of the user who runs the server need no token."""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Guard:
    """ASGI middleware."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        most = MOST_UPLOAD_BYTES if scope["path"] == UPLOADS else _MOST_JSON_BYTES
        stop = self._foreign_host(request) or _cross_site(request) or self._stranger(request) or _huge(request, most)
        await (stop or self.app)(scope, _limited(receive, most), send_with_headers)

    def _foreign_host(self, request: Request) -> Response | None:
        """Otherwise any site could point a name of its own at this address, and read the replies."""
        name = _host_name(request.headers.get("host", ""))
        if is_loopback(name) or name in self.access.names or name == request.scope["server"][0]:
            return None
        return refusal(403, "this server does not answer to that host name; `goldsearch serve --allow-host` adds one")

    def _stranger(self, request: Request) -> Response | None:
        token, is_page = self.access.token, request.scope["path"] == "/"
        is_owner = self.access.admits_owner and peers.is_own(request.scope["client"], request.scope["server"])
        # Browsers share cookies between the ports of a host, so none is set where none is needed.
        cookie = f"goldsearch-{request.scope['server'][1]}"
        if is_page and _equal(request.query_params.get("token", ""), token):
            welcome = RedirectResponse("./", 303)
            if not is_owner:
                welcome.set_cookie(cookie, token, httponly=True, samesite="lax")
            return welcome
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_owner or _equal(bearer, token) or _equal(request.cookies.get(cookie, ""), token):
            return None
        denial = PlainTextResponse(_NEEDS_TOKEN, 401) if is_page else refusal(401, _NEEDS_TOKEN)
        denial.headers["www-authenticate"] = "Bearer"
        return denial


def _cross_site(request: Request) -> Response | None:
    """Another site may link to the page, and nothing more. Programs send neither header."""
    origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
    is_ours = site in ("same-origin", "none") and (not origin or origin.partition("://")[2] == request.headers["host"])
    if is_ours or (request.method == "GET" and request.scope["path"] == "/"):
        return None
    return refusal(403, "requests from other sites are refused")


def _huge(request: Request, most: int) -> Response | None:
    return refusal(413, _too_large(most)) if int(request.headers.get("content-length", 0)) > most else None


def _limited(receive: Receive, most: int) -> Receive:
    """A body in chunks states no length beforehand."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > most:
            raise HTTPException(413, _too_large(most))
        return message

    return counting


def _too_large(most: int) -> str:
    return f"this is larger than the limit of {most >> 20} MiB"


def _host_name(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _equal(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())
