"""Two real processes under torchrun, on loopback. Run as a script, this file is each of them."""

import hashlib
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from skyspeck import cli
from skyspeck.simulation import Target, colour_scene, straight
from skyspeck.training import loop
from skyspeck.training.visible import crop_mosaic, ranks, storage, trainer
from skyspeck.training.visible.options import Options

RUNS = "killed", "resumed"


class Killed(BaseException):
    pass


def torchrun(*arguments):
    """Its own store would listen on every address; given one on loopback, it shares that."""
    from torch.distributed import TCPStore, run

    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    _store = TCPStore(host, port, None, True, multi_tenant=True, master_listen_fd=listener.detach())
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    run.main(["--nproc-per-node=2", f"--master-addr={host}", f"--master-port={port}", *arguments])


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def watched(options, on_batch=lambda: None, on_step=lambda *_: None):
    """What this rank saw and learnt in a run."""
    run, steps = trainer.Trainer(options), []
    draw = run.sampler.batch

    def draw_and_note(size, progress):
        batch = draw(size, progress)
        on_batch()
        steps.append({"step": run.loop.step, "progress": progress, "batch": digest(batch.images)})
        return batch

    def weights():
        return digest(*(weight.detach().numpy() for weight in run.learner.network.parameters()))

    run.sampler.batch, first_weights = draw_and_note, weights()
    with suppress(Killed):
        run.run(on_step)
    missed = run.sampler.miner.missed.tolist()
    return {"steps": steps, "first": first_weights, "last": weights(), "missed": missed}


def one_rank(folder):
    def kill(*_):
        raise Killed

    def tick():
        clock[0] += 30 if ranks.rank() else 1

    def save_and_note(path, *contents, save=storage.save):
        notes["wrote"].append(path.name)
        save(path, *contents)

    notes, clock = {"wrote": []}, [0]
    crop_mosaic.SIDE_PX, storage.save = 128, save_and_note
    trainer.time = loop.time = SimpleNamespace(monotonic=lambda: clock[0])
    trainer.export_onnx = lambda _, path: path.touch()
    trainer.write_curves = lambda *_: None
    options = Options((folder / "data",), folder / "run", hours=70 / 3600, batch=2, device="cpu")

    trainer.CHECKPOINT_SECONDS = 0
    notes["killed"] = watched(options, on_step=kill)
    trainer.CHECKPOINT_SECONDS = 1000
    notes["resumed"] = watched(replace(options, resume=True), tick)

    family = psutil.Process(), psutil.Process().parent()
    sockets = [found for process in family for found in process.net_connections()]
    notes["addresses"] = sorted({found.laddr.ip for found in sockets})
    (folder / f"rank{ranks.rank()}.json").write_text(json.dumps(notes))
    sys.argv[1:] = ["train", "visible", "data", "--out", "command", "--steps=1", "--batch=2"]
    cli.main()


@pytest.fixture
def two_ranks(tmp_path, write_labelled_video):
    scene = colour_scene([Target(straight((40, 40), (60, 30)), 24)], frames=25, size_wh=(160, 128))
    write_labelled_video(tmp_path / "data/clip", scene)
    ended = subprocess.run([sys.executable, __file__], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended, *(json.loads((tmp_path / f"rank{n}.json").read_text()) for n in range(2))


def column(run, name):
    return [step[name] for step in run["steps"]]


def test_two_ranks_learn_one_model_from_different_batches(two_ranks):
    ended, first, second = two_ranks

    for run in RUNS:
        assert first[run]["first"] != first[run]["last"] == second[run]["last"]
        assert first[run]["missed"] != second[run]["missed"]
    runs = [notes[run] for notes in (first, second) for run in RUNS]
    batches = [batch for run in runs for batch in column(run, "batch")]
    assert len(set(batches)) == len(batches) == 6

    for notes in (first, second):
        assert notes["resumed"]["first"] == first["killed"]["last"]
        assert column(notes["resumed"], "step") == [1, 2]
        # Both follow the second rank's clock, which is ahead.
        assert column(notes["resumed"], "progress") == pytest.approx([0, 30 / 55])

    assert trainer.WEIGHTS in first["wrote"] and not second["wrote"]
    assert ended.stdout.split() == [str(Path("command", trainer.MODEL))]
    assert ended.stderr.count("4 pictures; 4 drone") == 1
    assert "Warning" not in ended.stderr
    assert {*first["addresses"], *second["addresses"]} <= {"127.0.0.1", "::ffff:127.0.0.1"}


if __name__ == "__main__":
    if torch.distributed.is_torchelastic_launched():
        one_rank(Path.cwd())
    else:
        torchrun(__file__)
