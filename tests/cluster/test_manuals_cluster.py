"""The manual's commands for a cluster, run on loopback in home folders that have no token yet.

Ray refuses `ray start --address` while it is kept to loopback, so that one line is only parsed.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from ray.scripts import scripts

from tests.support.cluster.ray_nodes import wait_until
from tests.support.tissue import marked_slide
from zoo.cluster.private import confined, home_at

ROOT = Path(__file__).parents[2]
SMALL_NODE = "--block --num-cpus 1 --object-store-memory 80000000"


def manuals_commands():
    page = (ROOT / "docs" / "scaling.md").read_text(encoding="utf-8")
    section = page.partition("### A Ray cluster")[2].partition("###")[0]
    lines = "".join(re.findall(r"(?s)```sh\n(.*?)```", section)).splitlines()
    return [line.partition("#")[0].strip() for line in lines]


@pytest.fixture
def machines():
    """Yield a function that starts a command on a named machine, and one that gives its home."""
    with confined() as folder:
        started = []

        def home(machine):
            (folder / machine).mkdir(exist_ok=True)
            shutil.copy(folder / "ray_bootstrap_config.yaml", folder / machine)
            return folder / machine

        def start(machine, line, **variables):
            fresh = {name: text for name, text in os.environ.items() if "RAY_AUTH" not in name}
            fresh |= home_at(home(machine)) | {"RAY_TMPDIR": str(folder)} | variables
            fresh["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), fresh["PATH"]])
            with (log := folder / f"{len(started)}.log").open("w") as file:
                process = subprocess.Popen(
                    f"exec {line}",
                    shell=True,
                    env=fresh,
                    stdout=file,
                    stderr=file,
                    start_new_session=True,
                )
            started.append(process)
            return process, log

        try:
            yield start, home
        finally:
            for process in reversed(started):  # `ray stop` would end every Ray on this machine
                process.terminate()
            for process in started:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.ray
@pytest.mark.skipif(os.name != "posix", reason="The commands are for a POSIX shell.")
def test_a_cluster_starts_on_fresh_machines(machines, far_lab, tmp_path):
    start, home = machines
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = str(unused.getsockname()[1])
    lines = [line.replace("6379", port).replace("HEAD", "127.0.0.1") for line in manuals_commands()]
    token, head, node, extract = lines

    def run(machine, line, **variables):
        process, log = start(machine, line, **variables)
        return process.wait(400), log.read_text()

    assert run("head", token)[0] == 0
    line = f"{head} --include-dashboard=false {SMALL_NODE}"
    process, log = start("head", line, PYTHONUNBUFFERED="1", RAY_raylet_start_wait_time_s="200")
    wait_until(lambda: "block forever" in log.read_text() or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    shutil.copytree(home("head") / ".ray", home("node") / ".ray")
    joining = scripts.start.make_context("start", node.removeprefix("ray start").split())
    assert joining.params["address"] == f"127.0.0.1:{port}"

    marked_slide(tmp_path / "slides" / "a.tif", 1, (128, 128), None)
    extract = extract.replace("/shared", shlex.quote(str(tmp_path))).replace("worker 8", "worker 1")
    extract += " --device cpu --encoder slow --mpp 1 --tile-size 32"
    # With this variable, `auto` cannot choose some other Ray that runs on this machine.
    status, said = run("node", extract, RAY_ADDRESS=f"127.0.0.1:{port}")
    assert status == 0 and "Workers: 1" in said, said
    assert (tmp_path / "features" / "a.h5").is_file()

    join = f"from zoo.cluster.connection import _join; _join('127.0.0.1:{port}')"
    status, said = run("stranger", shlex.join([sys.executable, "-c", join]))
    assert status and "Copy ~/.ray/auth_token from the head" in said


def test_kuberays_token_is_read_from_the_secret_that_it_makes():
    cluster = yaml.safe_load((ROOT / "examples" / "kuberay.yaml").read_text(encoding="utf-8"))
    assert cluster["spec"]["authOptions"] == {"mode": "token"} and cluster["spec"]["rayVersion"]
    page = (ROOT / "docs" / "scaling.md").read_text(encoding="utf-8")
    assert f"kubectl get secret {cluster['metadata']['name']} " in page
