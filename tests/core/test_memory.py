"""The memory that a command's processes share, and how much of it may be taken."""

import gc
import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from zoo import ZooError
from zoo.core.memory import node_cache as caches
from zoo.core.memory.free import free_memory
from zoo.core.memory.handover import ask_for
from zoo.core.memory.node_cache import NodeCache, node_cache
from zoo.core.memory.shelves import OwnShelf, SharedShelf

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shares memory so.")

GB = 10**9
WORKER = """
import hashlib, os, pickle, sys
import numpy as np
cache, read = pickle.loads(bytes.fromhex(sys.argv[1])), []
for number in range(40):
    def value():
        read.append(number)
        return [np.full(9000, number, np.uint8)]
    assert (cache.get(hashlib.sha256(bytes([number])).digest(), 9000, value) == number).all()
print(os.fstat(cache.shelf.descriptor).st_ino, len(read), flush=True)
sys.stdin.read()
"""


def key(number):
    return hashlib.sha256(bytes([number])).digest()


@pytest.fixture
def start_worker():
    started = []

    def start(cache):
        command = [sys.executable, "-c", WORKER, pickle.dumps(cache).hex()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        worker.communicate()


def report(worker):
    """The number of the worker's file, and how many values it had to read."""
    return tuple(map(int, worker.stdout.readline().split()))


@pytest.mark.parametrize("kind", [OwnShelf, SharedShelf])
@pytest.mark.parametrize("size", [0, 5, 10**6])
def test_a_value_comes_back_whatever_a_caller_did_to_it(kind, size):
    shelf, parts = kind(), [np.arange(size, dtype=np.float32), np.eye(3, dtype=int).T]
    shelf.put(key(0), [np.ones(3)])
    shelf.put(key(1), parts)
    shelf.get(key(1))[:] = 0
    assert shelf.get(key(1)).tobytes() == b"".join(part.tobytes() for part in parts)
    assert shelf.get(key(2)) is None


def test_half_a_value_from_a_killed_writer_is_never_read():
    shelf = SharedShelf()
    os.pwrite(shelf.descriptor, b"\0" + key(0) + b"\1" * 20_000, 0)
    assert key(0) not in shelf
    shelf.put(key(1), [np.ones(3, np.uint8)])
    assert shelf.get(key(1)).tolist() == [1, 1, 1] and shelf.size() <= 2**16


def test_a_worker_takes_the_copy_of_the_process_that_started_it(start_worker):
    cache = NodeCache(f"zoo-test-{os.getpid()}-driver", GB)
    for number in range(40):
        cache.keep(key(number), 9000, lambda number=number: [np.full(9000, number, np.uint8)])
    assert report(start_worker(cache)) == (os.fstat(cache.shelf.descriptor).st_ino, 0)


def test_workers_on_another_node_read_each_value_once_and_leave_nothing(start_worker):
    cache = NodeCache(f"zoo-test-{os.getpid()}-far", GB)  # it holds nothing here, to offer them
    workers = [start_worker(cache), start_worker(cache)]
    (first, some), (second, others) = map(report, workers)
    assert first == second and some + others == 40
    [link] = {
        link.readlink()
        for link in Path(f"/proc/{workers[0].pid}/fd").iterdir()
        if link.stat().st_ino == first
    }
    assert str(link) == "/memfd:zoo-cache (deleted)"  # no folder has it
    for worker in workers:
        worker.kill()
        worker.wait()
    assert ask_for(cache.name) is None


def test_the_cache_is_shared_until_the_last_caller_lets_go(monkeypatch):
    monkeypatch.setenv("ZOO_BAGS_GB", "0.123")
    cache = node_cache()
    cache.keep(key(0), 3, lambda: [np.ones(3, np.uint8)])
    assert pickle.loads(pickle.dumps(cache)) is node_cache() is cache
    name = cache.name
    del cache
    gc.collect()
    assert ask_for(name) is None and key(0) not in node_cache()


@pytest.mark.parametrize(
    ("free", "workers", "limit", "is_kept"),
    [
        (3 * GB, 0, np.inf, True),
        (1.9 * GB, 0, np.inf, False),  # it would take over half
        (2.9 * GB, 1, np.inf, False),
        (9 * GB, 0, 0.9 * GB, False),
        (2.5 * GB, 0, 9 * GB, False),  # a limit cannot promise memory that is not there
    ],
)
def test_what_does_not_fit_is_not_kept(monkeypatch, free, workers, limit, is_kept):
    monkeypatch.setattr(caches, "free_memory", lambda: free)
    value = NodeCache("unshared", limit, workers).get(key(0), GB, lambda: [np.ones(1)])
    assert (value is not None) == is_kept


@pytest.mark.parametrize("text", ["lots", "-1", "nan"])
def test_a_limit_must_be_a_number(monkeypatch, text):
    monkeypatch.setenv("ZOO_BAGS_GB", text)
    with pytest.raises(ZooError, match="ZOO_BAGS_GB must be a number"):
        node_cache()


@pytest.mark.parametrize(
    ("membership", "group", "names", "prefix"),
    [
        ("0::/", "", ("memory.max", "memory.current"), ""),
        ("0::/slurm/job/step", "slurm/job", ("memory.max", "memory.current"), ""),
        (
            "4:memory:/docker/a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_",
        ),
    ],
)
def test_free_memory_keeps_to_a_containers_limit(tmp_path, membership, group, names, prefix):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/meminfo").write_text("MemTotal: 900 kB\nMemAvailable:   500 kB\n")
    (tmp_path / "proc/self/cgroup").write_text(f"3:cpu,cpuacct:/\n{membership}\n")
    (folder := tmp_path / "sys/fs/cgroup" / group).mkdir(parents=True)
    (folder / names[0]).write_text("max\n")
    (folder / names[1]).write_text("700\n")
    (folder / "memory.stat").write_text(f"shmem 50\n{prefix}inactive_file 200\n")
    assert free_memory(tmp_path) == 500 * 1024
    (folder / names[0]).write_text("1000\n")
    assert free_memory(tmp_path) == 500
