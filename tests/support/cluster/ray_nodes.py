"""A real Ray cluster on loopback, whose nodes a test adds and removes."""

import time
from contextlib import contextmanager

from ray.cluster_utils import Cluster

from zoo.cluster.private import confined, home_at
from zoo.core.environment import environment

QUICK_TO_MISS_A_NODE = {"health_check_period_ms": 1000, "health_check_failure_threshold": 3}


@contextmanager
def loopback_cluster(head_cpus):
    """Yield the cluster, which has only its head, and a function that adds a node."""
    with confined() as folder:
        cluster = Cluster()

        def add_node(num_cpus=1, num_gpus=0, variables=None, **options):
            with environment(**home_at(folder), RAY_TMPDIR=str(folder), **variables or {}):
                return cluster.add_node(
                    num_cpus=num_cpus, num_gpus=num_gpus, include_dashboard=False, **options
                )

        add_node(head_cpus, _system_config=QUICK_TO_MISS_A_NODE)
        try:
            yield cluster, add_node
        finally:
            cluster.shutdown()


def wait_until(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)
