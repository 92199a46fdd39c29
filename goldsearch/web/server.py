"""Listen on an address, and serve until interrupted."""

import os
import re
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass, replace

import uvicorn

from goldsearch.collection import Collection
from goldsearch.errors import GoldsearchError
from goldsearch.web import peers
from goldsearch.web.apart import ignore_the_working_folder
from goldsearch.web.app import create_app
from goldsearch.web.guard import Access, is_loopback

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,200}")
_SHUTDOWN_SECONDS = 2


@dataclass(frozen=True)
class Server:
    listener: socket.socket
    access: Access

    @property
    def link(self) -> str:
        """The address with its token, which works for anybody."""
        return f"{self._address}?token={self.access.token}"

    @property
    def url(self) -> str:
        """The address for this user's programs. It holds the token only if they need it."""
        return self._address if self.access.admits_owner else self.link

    @property
    def _address(self) -> str:
        host, port = self.listener.getsockname()[:2]
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"http://{name}:{port}/"

    def run(self, collection: Collection) -> None:
        ignore_the_working_folder()
        config = uvicorn.Config(
            create_app(collection, self.access),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            proxy_headers=False,  # or any local client could name another as the sender of its request
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        uvicorn.Server(config).run([self.listener])


def listen(host: str, port: int, *, token: str | None = None, names: Iterable[str] = ()) -> Server:
    """Connections queue up from now on, and are answered once the server runs."""
    if token is not None and not _TOKEN.fullmatch(token):
        raise GoldsearchError("a token has 16 to 200 characters: letters, digits and . _ ~ -")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise GoldsearchError(f"cannot listen on {host}: it is no address or known name") from error
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise GoldsearchError(f"cannot listen on {host}, port {port}: {cause}; try another --port or --host") from error
    # Otherwise a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    access = access_for(host, str(address[0]), token, names)
    return Server(listener, replace(access, admits_owner=access.admits_owner and peers.can_tell(listener)))


def access_for(host: str, address: str, token: str | None, names: Iterable[str]) -> Access:
    """Once other machines can reach it, even its owner needs the token: a proxy's requests may be anybody's."""
    ours = {name.lower() for name in names}
    is_local = is_loopback(address) and not ours
    if not is_local:
        machine = socket.gethostname().lower()
        ours |= {machine, f"{machine}.local"}
    return Access(token or secrets.token_urlsafe(24), frozenset(ours | {host.lower()}), is_local and token is None)
