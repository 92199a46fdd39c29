"""Whether a connection comes from the user who runs the server. Linux tells, through sock_diag(7)."""

import os
import socket
import struct
import sys
from typing import TypeAlias

Address: TypeAlias = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ESTABLISHED = 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
_REQUEST = struct.Struct("=BB2xI36s4xII")  # inet_diag_req_v2: family, protocol, states, both ends, cookie
_REPLY = struct.Struct("=xB62xII")  # inet_diag_msg: state, user, inode


def is_own(client: Address, server: Address) -> bool:
    """False unless the kernel says so. It knows no client on another machine, and no owner of a closed socket."""
    if sys.platform != "linux":
        return False
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    try:
        hosts = (socket.inet_pton(family, host) for host, _ in (client, server))
        ends = struct.pack("!HH16s16s", client[1], server[1], *hosts)
        request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ANY, ends, _ANY, _ANY)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return False
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return False
    state, user, inode = _REPLY.unpack_from(reply, _HEADER.size)
    return bool(state == _ESTABLISHED and inode and user == os.geteuid())


def can_tell(listener: socket.socket) -> bool:
    """Whether `is_own` works here, tried on a connection to a listener that is not serving yet."""
    with socket.create_connection(listener.getsockname()[:2]) as client:
        return is_own(client.getsockname()[:2], client.getpeername()[:2])
