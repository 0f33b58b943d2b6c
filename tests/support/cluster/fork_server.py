"""Starts Ray's workers as forks of one process, which has imported the large libraries.

A new worker would spend ten seconds on those imports, and the tests start hundreds. Each fork
takes the environment and path that Ray meant for it, and imports zoo and its plugins for itself.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading

import numpy as np
import torch
from ray._private import utils, worker
from ray._private.authentication_test_utils import reset_auth_token_state
from ray._private.runtime_env.context import RuntimeEnvContext
from ray._private.workers import setup_worker

LIBRARIES = [
    "h5py",
    "matplotlib.figure",
    "ray.train.torch",
    "ray.tune",
    "ray.util.queue",
    "scipy.ndimage",
    "scipy.stats",
    "skimage.morphology",
    "timm",
    "torch._dynamo",  # which every optimiser imports
    "torch.utils.tensorboard",
    "transformers.models.bert.modeling_bert",
    "transformers.models.swin.modeling_swin",
]


def fork_for_each_launcher(listener):
    """Return only in a fork, with its launcher's connection. The server ends with its input."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    sys.exit()


def take_the_place_of_launcher(connection):
    """Take its streams, environment, folder and path, end when it does, and give its arguments."""
    for stream, descriptor in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    request = json.loads(connection.makefile("rb").readline())
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["folder"])
    sys.path[:] = request["path"]
    importlib.invalidate_caches()

    def follow():
        connection.recv(1)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
    return request["arguments"]


def run_worker(arguments):
    """Do as Ray's `setup_worker.py` does, but stay in this process."""
    options, sys.argv = setup_worker.parser.parse_known_args(arguments)
    context = RuntimeEnvContext.deserialize(options.serialized_runtime_env_context or "{}")
    utils.update_envs(context.env_vars)
    # Ray read these from the server's environment.
    reset_auth_token_state()
    worker.global_worker.original_visible_accelerator_ids = utils.get_visible_accelerator_ids()
    # Forks that drew the same random numbers would hide a missing seed.
    torch.seed()
    np.random.seed()
    atexit.register(os._exit, 0)  # taking the libraries apart would cost each fork a second
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    for library in LIBRARIES:
        importlib.import_module(library)
    gc.freeze()
    gc.enable()
    launched = fork_for_each_launcher(socket.socket(fileno=int(sys.argv[1])))
    run_worker(take_the_place_of_launcher(launched))
