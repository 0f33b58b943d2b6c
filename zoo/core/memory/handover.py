"""Passing an open file to the same user's other processes, on one Linux machine.

They meet at an abstract Unix socket. It has no file to leave behind, no other machine can reach it,
and only one process can hold its name.
"""

import os
import socket
import struct
import threading
import weakref
from contextlib import suppress

_CREDENTIALS = struct.Struct("iII")  # the ids of a process, its user and its group
_PATIENCE = 30  # seconds


class Offer:
    """Gives a file to whoever asks for `name`, for as long as this object lives.

    It raises `OSError` if another process offers that name.

    Args:
        name: What the file is asked for by.
        descriptor: The open file.
    """

    def __init__(self, name: str, descriptor: int) -> None:
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(f"\0{name}")
        except OSError:
            listener.close()
            raise
        listener.listen()
        threading.Thread(target=_serve, args=(listener, os.dup(descriptor)), daemon=True).start()
        weakref.finalize(self, _stop, listener, os.getpid())


def ask_for(name: str) -> int | None:
    """The descriptor of the file that a process of this user offers as `name`, if one does."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE)
        connection.connect(f"\0{name}")
        if _is_same_user(connection):
            for descriptor in socket.recv_fds(connection, 1, 1)[1]:
                os.set_inheritable(descriptor, False)
                return descriptor
    return None


def _serve(listener: socket.socket, descriptor: int) -> None:
    with suppress(OSError), listener:  # `_stop` makes `accept` fail
        while True:
            connection, _ = listener.accept()
            with suppress(OSError), connection:
                if _is_same_user(connection):
                    socket.send_fds(connection, [b"\0"], [descriptor])
    os.close(descriptor)


def _stop(listener: socket.socket, owner: int) -> None:
    if os.getpid() == owner:  # a forked child shares the socket with its parent
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def _is_same_user(connection: socket.socket) -> bool:
    """An abstract socket has no permissions, so each side checks the other."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(peer)[1] == os.geteuid())
