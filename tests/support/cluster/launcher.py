"""What Ray runs in place of a worker. It has `fork_server.py` start one, and lasts as long."""

import json
import os
import socket
import sys
from pathlib import Path

SERVER = "ZOO_TESTS_FORK_SERVER"  # the variable that holds the path of its socket

if __name__ == "__main__":
    request = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "folder": str(Path.cwd()),
        "path": sys.path[1:],
    }
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ[SERVER])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps(request).encode() + b"\n")
        server.recv(1)
