"""A real cluster of two nodes, in a network that has only loopback."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

ADDRESS = "127.0.0.1:6379"
RAYLET = re.compile(r"^raylet (\d+)\n", re.MULTILINE)
TWO_NODES = """
import os, signal
from ray.cluster_utils import Cluster

cluster = Cluster()
size = {"num_cpus": 1, "object_store_memory": 80_000_000}
os.environ["NODE"] = "head"
cluster.add_node(gcs_server_port=6379, include_dashboard=False, **size)
os.environ["NODE"] = "second"
second = cluster.add_node(**size)
print("raylet", second.all_processes["raylet"][0].process.pid, flush=True)
signal.pause()
"""
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Otherwise Ray finds its own address by aiming a socket at a public one, and listens on all."""


@pytest.fixture(scope="module")
def cluster(stage, offline):
    """The process of the node that is not the head."""
    with tempfile.TemporaryDirectory() as home:  # Short enough for the paths of sockets.
        # Without this file the head asks cloud metadata addresses, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        stage.prefix = offline
        stage.environment |= ON_LOOPBACK | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        log = Path(home, "log")
        with log.open("w") as file:
            nodes = stage.launch("-c", TWO_NODES, output=file)
        stage.wait_until(lambda: RAYLET.search(log.read_text()) or nodes.poll() is not None)
        assert nodes.poll() is None, log.read_text()
        yield psutil.Process(int(RAYLET.search(log.read_text())[1]))
        stage.close()


def test_ctrl_c_leaves_no_worker_and_the_run_is_taken_up_again(cluster, stage, archive, single_run):
    stage.plan(b="hang", d="hang")
    run = stage.detect(archive, "--ray", ADDRESS)
    stage.wait_until(lambda: (stage.opened("b") and stage.opened("d")) or run.poll() is not None)
    hanging = stage.opened("b") + stage.opened("d")
    assert {node for _, _, node in hanging} == {"head", "second"}
    workers = [psutil.Process(int(pid)) for _, pid, _ in hanging]
    os.killpg(run.pid, signal.SIGINT)
    assert "Traceback" not in run.communicate()[1] and run.returncode == 130
    stage.wait_for_end_of(workers)

    stage.plan(b="die once", d="die always")
    (archive / "bad.mp4").touch()
    run = stage.detect(archive, "--ray", "auto")
    table, messages = run.communicate()
    assert (run.returncode, table) == (1, single_run("abc"))
    assert [line for line in messages.splitlines() if line.startswith("error")] == [
        "error: archive/bad.mp4: the file is empty",
        "error: archive/d: not searched: its worker died 3 times",
    ]
    assert [name for name, _, _ in stage.opened()] == list("bbddd")


def test_a_read_that_hangs_is_given_up(cluster, stage, archive, single_run):
    stage.plan(b="hang too long")
    run = stage.detect(archive, "--ray", ADDRESS)
    table, messages = run.communicate()
    assert (run.returncode, table) == (1, single_run("acd"))
    assert "error: archive/b: not searched: no frame came" in messages


def test_a_node_that_dies_costs_no_row(cluster, stage, archive, single_run, tmp_path):
    stage.plan(b="hang", c="hang")
    run = stage.detect(archive, "--ray", ADDRESS, "--out", "results")
    stage.wait_until(lambda: (stage.opened("b") and stage.opened("c")) or run.poll() is not None)
    stage.kill_tree(cluster)
    stage.plan()
    table, messages = run.communicate()
    assert (run.returncode, table) == (0, single_run()) and "trying again" in messages
    assert sorted(path.name[0] for path in tmp_path.glob("results/*.mp4")) == list("abcd")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ray", "127.0.0.1:1"], "no Ray cluster was reached"),
        (["--ray", "local"], "expected the Ray head's HOST:PORT"),
        (["--ray", "127.0.0.1:1", "rtsp://guard:hunter2@127.0.0.1/"], "Ray would log"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(offline, tmp_path, arguments, cause):
    command = [*offline, sys.executable, "-m", "skyspeck", "detect", ".", *arguments]
    environment = os.environ | ON_LOOPBACK
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    (line,) = run.stderr.splitlines()
    assert run.returncode == 1 and cause in line and "hunter2" not in line
    assert not any(tmp_path.iterdir())
