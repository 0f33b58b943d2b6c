"""Making Ray take its workers from `fork_server.py`."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from ray._private import ray_constants

from tests.support.cluster import launcher
from zoo.cluster.private import confined
from zoo.core.environment import environment


@contextmanager
def forking_workers(folder):
    """Every Ray that this process starts during the block has forked workers.

    A Ray that another process starts, such as the `zoo` command's, has the usual ones.
    """
    address = str(folder / "socket")
    # The server imports Ray, which reads some of the confining settings only then.
    with socket.create_server(address, family=socket.AF_UNIX) as listener, confined():
        program = Path(__file__).with_name("fork_server.py")
        command = [sys.executable, program, str(listener.fileno())]
        server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
    with (
        server,
        environment(**{launcher.SERVER: address}),
        mock.patch.object(ray_constants, "SETUP_WORKER_FILENAME", launcher.__file__),
    ):
        yield
