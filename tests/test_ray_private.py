"""The Ray that zoo starts itself."""

import inspect
import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import ray
from ray._common.usage import usage_lib

import zoo
from tests.helpers import assert_same_weights, needle_cohort, read_csv, wait_until
from zoo.cluster.private import confined

pytestmark = pytest.mark.ray
psutil = pytest.importorskip("psutil")  # Ray brings its own


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def running(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return [each.cmdline() for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def listeners(processes):
    sockets = [x for each in processes if each.is_running() for x in each.net_connections()]
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


@pytest.fixture
def command(far_lab, tmp_path):
    """Starts zoo on a small cohort, with a home of its own that must stay empty."""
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
    for each in started:
        each.kill()
    assert not [file for file in home.iterdir() if "ray" in file.name]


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
    assert sum(each.startswith("Epoch") for each in caplog.messages) == 3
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
    process = command("train", *(f"--set={each}" for each in slow))
    checkpoint = tmp_path / "run" / "checkpoints" / "fold-0" / "last.pt"
    wait_until(lambda: checkpoint.exists() or process.poll())
    assert process.poll() is None, process.stderr.read()
    family = psutil.Process(process.pid).children(recursive=True)
    assert (addresses := listeners(family)) and all(map(is_loopback, addresses))
    process.send_signal(signal.SIGINT)
    _, messages = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in messages, messages
    assert not running(family)


def test_a_search_resumes_after_its_driver_is_killed_and_contacts_nothing(command, tmp_path):
    table, notes = tmp_path / "run" / "trials.csv", tmp_path / "notes"
    notes.mkdir()
    settings = ["aggregator.pause=0.3", f"aggregator.notes={notes}", "train.epochs=4"]
    flags = ["--trials", "7", "--json", *(f"--set={each}" for each in settings)]

    def ended():
        return [x for x in read_csv(table) if x["status"] != "unfinished"] if table.exists() else []

    first = command("tune", *flags)
    wait_until(lambda: len(ended()) >= 2 or first.poll())
    family = psutil.Process(first.pid).children(recursive=True)
    agents = [each for each in family if "Agent" in each.cmdline()[0]]
    first.kill()
    # Ray's two agents do no work, and take a minute to give up on their head.
    assert not running([each for each in family if each not in agents])
    before = ended()
    assert len(before) < 7

    trace = tmp_path / "trace"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto", "-o", trace]
    can_trace = shutil.which("strace") and subprocess.run([*strace, "true"]).returncode == 0
    second = command("tune", *flags, prefix=strace if can_trace else [])
    results, messages = second.communicate(timeout=240)
    assert second.returncode == 0, messages
    assert json.loads(results)["metrics"]["search"]["trials"] == len(ended()) == 7
    assert all(x in ended() and f"Trial {x['trial']} {x['status']}" not in messages for x in before)
    steps = sum(file.read_text().count("step") for file in notes.iterdir())
    # Each worker may lose the epoch it was in, and ASHA may stop a trial that is one further on.
    assert steps <= sum(int(x["epochs"]) + (x["status"] == "stopped") for x in ended()) + 2
    assert not re.search("INFO|WARNING|Traceback|pid=|run_trial", messages)
    if can_trace:
        addresses = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace.read_text())
        assert addresses and all(map(is_loopback, addresses))

    # A finished search needs no Ray, and its stored recipe is the same search.
    run = zoo.tune(tmp_path / "run" / "recipe.yaml", out=tmp_path / "run", trials=7, device="cpu")
    assert run.metrics == json.loads(results)["metrics"]
