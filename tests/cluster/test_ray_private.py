"""The Ray that zoo starts itself."""

import inspect
import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from os.path import basename
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
from ray._common.usage import usage_lib

import zoo
from tests.support.bags import needle_cohort
from tests.support.cluster.ray_nodes import wait_until
from tests.support.results import assert_same_weights, read_csv
from zoo.cluster.private import confined, home_at

pytestmark = pytest.mark.ray
psutil = pytest.importorskip("psutil")  # Ray brings its own


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def running(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return [process.cmdline() for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def addresses_in_use(processes):
    """The IP addresses at both ends of every TCP and UDP socket that these processes hold."""
    sockets = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("inet")
    return {end.ip for held in sockets for end in (held.laddr, held.raddr) if end}


def assert_only_loopback(addresses):
    assert addresses, "no socket was seen, so nothing was checked"
    assert not [address for address in addresses if not is_loopback(address)]


def assert_guarded(settings):
    """Check the environment of a head process for what stops its short-lived connections."""
    assert settings.get("RAY_USAGE_STATS_ENABLED") == "0"
    assert settings.get("RAY_USAGE_STATS_REPORT_URL", "").startswith("http://127.0.0.1:")
    assert settings.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0"
    assert settings.get("AWS_EC2_METADATA_DISABLED") == "true"
    assert settings.get("GLOO_SOCKET_IFNAME") in ("lo", "lo0")
    assert Path(settings["HOME"], "ray_bootstrap_config.yaml").is_file()
    assert settings.get("USERPROFILE") == settings["HOME"]  # what Windows reads in its place


@pytest.fixture
def command(far_lab, tmp_path):
    """Starts zoo on a small cohort, in a home folder where Ray must leave nothing."""
    needles, home = needle_cohort(tmp_path, 20), tmp_path / "home"
    home.mkdir()
    own = {"HOME": str(home), "PYTHONPATH": str(far_lab), "RAY_ADDRESS": "127.0.0.1:9"}
    cohort = ["--features", needles["features"], "--labels", needles["labels"]]
    started = []

    def start(name, *flags, prefix=()):
        line = [*prefix, sys.executable, "-m", "zoo", name, *cohort, "--out", tmp_path / "run"]
        line += ["--workers", "2", "--device", "cpu", "--aggregator", "dawdler", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background jobs ignore Ctrl-C, and pass that on to their children.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        started.append(subprocess.Popen(line, env=os.environ | own, preexec_fn=heed, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
    assert not [file for file in home.iterdir() if "ray" in file.name]


def test_the_socket_check_sees_a_real_connection():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        assert "127.0.0.1" in addresses_in_use([psutil.Process()])


@pytest.mark.parametrize(
    "ends",
    [("0.0.0.0", None), ("::", None), ("127.0.0.1", "192.0.2.1"), (None, None)],
    ids=["any IPv4 interface", "any IPv6 interface", "another host", "nothing seen"],
)
def test_the_socket_check_can_fail(ends):
    """The process and its socket are mocks, so nothing is opened."""
    local, remote = (ip and SimpleNamespace(ip=ip) for ip in ends)
    held = SimpleNamespace(laddr=local, raddr=remote)
    process = SimpleNamespace(net_connections=lambda kind: [held])
    with pytest.raises(AssertionError):
        assert_only_loopback(addresses_in_use([process]))


def test_the_guard_check_can_fail(tmp_path):
    """Only copies of the environment are changed, and no Ray is started."""
    with confined() as folder:
        guarded = os.environ | home_at(folder)
        assert_guarded(guarded)
        for change in ({"HOME": str(tmp_path)}, {"RAY_USAGE_STATS_ENABLED": "1"}):
            with pytest.raises(AssertionError):
                assert_guarded(guarded | change)


def test_rays_internals_still_obey(monkeypatch):
    """If this fails, a new Ray may reach beyond the machine: read its source before mending it."""
    assert "requests" in inspect.getsource(usage_lib)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it tried to connect"))
    head = Path(ray.__file__).parent / "dashboard/modules/usage_stats/usage_stats_head.py"
    assert 'expanduser("~/ray_bootstrap_config.yaml")' in head.read_text()
    with confined() as folder:
        report = usage_lib.get_cluster_config_to_report(folder / "ray_bootstrap_config.yaml")
        assert report.cloud_provider is None and not usage_lib.usage_stats_enabled()
        assert usage_lib._usage_stats_report_url().startswith("http://127.0.0.1")
        assert is_loopback(ray.util.get_node_ip_address())  # though ray was imported first
        assert not ray._private.auto_init_hook.enable_auto_connect


def test_two_workers_end_with_the_weights_of_one_process(tmp_path, caplog):
    # An odd number of slides leaves a worker with none, and a step uses only some of CLAM's heads.
    cohort = needle_cohort(tmp_path, 24, "abc")
    for patient in range(0, 24, 2):
        (cohort["features"] / f"s{patient:02d}.0.npy").unlink()
    train = {"optimizer": "sgd", "lr": 0.01, "batch_size": 2, "epochs": 3}
    recipe = {"aggregator": {"name": "clam-sb", "dropout": 0}, "train": train, **cohort}
    alone = zoo.train(out=tmp_path / "alone", seed=1, **recipe)
    assert alone.metrics["folds"][0]["slides"]["train"] % 2 == 1

    before = set(psutil.Process().children(recursive=True))
    with caplog.at_level("INFO", "zoo"):
        shared = zoo.train(out=tmp_path / "shared", seed=1, workers=2, **recipe)
    assert_same_weights(shared, alone)
    epochs = (run.metrics["folds"][0]["history"] for run in (shared, alone))
    for ours, theirs in zip(*epochs, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)
    assert sum(message.startswith("Epoch") for message in caplog.messages) == 3
    assert not running(set(psutil.Process().children(recursive=True)) - before)


@pytest.mark.gpu
@pytest.mark.parametrize("folds", [1, 2])
def test_workers_share_a_gpu(folds, tmp_path):
    train = {"batch_size": 2, "lr": 0.01, "epochs": 4}
    cohort = needle_cohort(tmp_path, 60) | {"device": "cuda", "workers": 2, "gpus_per_worker": 0.5}
    run = zoo.train(out=tmp_path / "run", aggregator="abmil", folds=folds, train=train, **cohort)
    assert run.metrics["test"]["slide"]["auc"]["value"] > 0.9


def test_training_listens_on_loopback_and_ctrl_c_leaves_no_process(command, tmp_path):
    slow = ["aggregator.pause=1", "train.batch_size=2", "train.patience=null"]
    process = command("train", *(f"--set={setting}" for setting in slow))
    checkpoint = tmp_path / "run" / "checkpoints" / "fold-0" / "last.pt"
    wait_until(lambda: checkpoint.exists() or process.poll())
    assert process.poll() is None, process.stderr.read()
    family = psutil.Process(process.pid).children(recursive=True)
    assert_only_loopback(addresses_in_use([psutil.Process(process.pid), *family]))
    # Ray's usage reporter runs in dashboard.py, even when the dashboard is off.
    for program in ("gcs_server", "dashboard.py"):
        [head] = [child for child in family if program in map(basename, child.cmdline()[:3])]
        assert_guarded(head.environ())
    process.send_signal(signal.SIGINT)
    _, messages = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in messages, messages
    assert not running(family)


def test_a_search_resumes_after_its_driver_is_killed_and_contacts_nothing(command, tmp_path):
    table, notes = tmp_path / "run" / "trials.csv", tmp_path / "notes"
    notes.mkdir()
    settings = ["aggregator.pause=0.3", f"aggregator.notes={notes}", "train.epochs=4"]
    flags = [
        "--trials",
        "7",
        "--folds",
        "1",
        "--json",
        *(f"--set={setting}" for setting in settings),
    ]

    def ended():
        trials = read_csv(table) if table.exists() else []
        return [trial for trial in trials if trial["status"] != "unfinished"]

    first = command("tune", *flags)
    wait_until(lambda: len(ended()) >= 2 or first.poll())
    family = psutil.Process(first.pid).children(recursive=True)
    agents = [child for child in family if "Agent" in child.cmdline()[0]]
    first.kill()
    # Ray's two agents do no work, and take a minute to give up on their head.
    assert not running([child for child in family if child not in agents])
    before = ended()
    assert len(before) < 7

    trace = tmp_path / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", trace]
    can_trace = shutil.which("strace") and subprocess.run([*strace, "true"]).returncode == 0
    second = command("tune", *flags, prefix=strace if can_trace else [])
    seen = set()
    for _ in range(480):  # watch its sockets twice a second, which needs no strace
        driver = psutil.Process(second.pid)
        seen |= addresses_in_use([driver, *driver.children(recursive=True)])
        with suppress(subprocess.TimeoutExpired):
            results, messages = second.communicate(timeout=0.5)
            break
    assert_only_loopback(seen)
    assert second.returncode == 0, messages
    assert json.loads(results)["metrics"]["search"]["trials"] == len(ended()) == 7
    for trial in before:
        assert trial in ended() and f"Trial {trial['trial']} {trial['status']}" not in messages
    steps = sum(file.read_text().count("step") for file in notes.iterdir())
    # Each worker may lose the epoch it was in, and ASHA may stop a trial that is one further on.
    assert steps <= sum(int(row["epochs"]) + (row["status"] == "stopped") for row in ended()) + 2
    assert not re.search("INFO|WARNING|Traceback|pid=|run_trial", messages)
    if can_trace:  # a trace also shows connections too brief to be seen open
        addresses = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace.read_text())
        assert_only_loopback(addresses)

    # A finished search needs no Ray, and its stored recipe is the same search.
    run = zoo.tune(tmp_path / "run" / "recipe.yaml", out=tmp_path / "run", trials=7, device="cpu")
    assert run.metrics == json.loads(results)["metrics"]
