"""Skyspeck as a user gets it: from a wheel or a git URL, in an environment of its own."""

import csv
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from skyspeck.runtime.environment import NO_USAGE_REPORTS

ROOT = Path(__file__).parents[1]
CLIPS = {
    "thermal": "halmstad-thermal/val/IR_DRONE_003",
    "visible": "halmstad-visible/val/V_DRONE_086",
}
# Root ignores a folder's mode, but not a read-only mount.
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
WOULD_HELP = {"CI", "NUMBA_CACHE_DIR", "PYTHONPATH", "XDG_CACHE_HOME", *NO_USAGE_REPORTS}
"""A user has none of these set. With `CI`, OpenVINO would keep quiet by itself."""


def run(*command, status=0, cwd=None, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in WOULD_HELP}
    environment |= {name: str(value) for name, value in settings.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def traced(log):
    """Put before a command, logs each socket that it or its children make."""
    return "strace", "--follow-forks", "--seccomp-bpf", "--trace=socket", f"--output={log}"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that what is tested need not be committed yet."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "--all"], [*author, "commit", "--message=Test"]:
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def built(repository, tmp_path_factory):
    """The source archive, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "environment"
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--no-compile", built[1])
    assert not [*folder.glob("lib/*/site-packages/torch")]
    return folder


def test_the_archives_hold_the_package_and_no_more(repository, built):
    package = set(run("git", "ls-files", cwd=repository / "src").stdout.splitlines())
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        in_sdist = {name.partition("/")[2] for name in sdist.getnames()}
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert in_wheel == package
    assert in_sdist == {f"src/{name}" for name in package} | {
        *(".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml")
    }


def test_a_git_url_installs_the_same_files_as_the_wheel(repository, built, tmp_path):
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", tmp_path
    run(*pip, f"git+{repository.as_uri()}")
    with zipfile.ZipFile(built[1]) as wheel:
        for name in wheel.namelist():
            assert name.endswith("/RECORD") or (tmp_path / name).read_bytes() == wheel.read(name)
    assert (tmp_path / "bin" / "skyspeck").is_file()


def test_a_read_only_install_finds_real_drones_and_opens_no_connection(
    environment, offline, data, tmp_path
):
    clips = [data.resolve() / f"{name}.mp4" for name in CLIPS.values()]
    done = run(
        *(*offline, "unshare", "--mount", "sh", "-c", READ_ONLY, environment),
        *(*traced(tmp_path / "sockets"), environment / "bin" / "skyspeck", "detect", *clips),
        *("--out", "results"),
        cwd=tmp_path,
        HOME=environment,
        TMPDIR=environment.parent,
    )

    assert "AF_INET" not in (tmp_path / "sockets").read_text()
    assert all(f"Sensor: {sensor}" in done.stderr for sensor in CLIPS)
    assert "drone sighting" in (tmp_path / "results" / "report.html").read_text()
    for clip in clips:
        assert share_of_frames_found(clip, done.stdout) > 0.5
    assert [*environment.parent.glob("skyspeck-kernels-*/*/*.nbc")]


def share_of_frames_found(clip, table):
    truths = {row["frame"]: row for row in csv.DictReader(clip.with_suffix(".csv").open())}
    found = set()
    for row in csv.DictReader(table.splitlines()):
        truth = truths.get(row["frame"])
        if truth and (row["source"], row["label"]) == (str(clip), "drone"):
            offsets = [
                (float(row[at]) + float(row[size]) / 2 - float(truth[at])) / float(truth[size])
                for at, size in ("xw", "yh")
            ]
            found |= {row["frame"]} if all(0 <= offset <= 1 for offset in offsets) else set()
    return len(found) / len(truths)


def test_a_missing_extra_is_reported_with_a_command_that_installs_it(environment, tmp_path):
    def complaint(*arguments):
        command = environment / "bin" / "skyspeck", *arguments
        (line,) = run(*command, status=1, cwd=tmp_path).stderr.splitlines()
        return line

    assert '"ray>=' in complaint("detect", ".", "--ray", "127.0.0.1:1")
    assert '"torch>=' in complaint("train", "thermal", ".", "--out", "model")
    (tmp_path / "site.toml").write_text("no_such_key = 1")
    run("sh", "-c", complaint("watch", "site.toml").partition("run: ")[2], PIP_NO_COMPILE=0)
    assert complaint("watch", "site.toml").startswith("error: site.toml")


def test_openvino_opens_no_connection_either(offline, tmp_path, write_images, noise):
    def sockets(*arguments, status):
        command = sys.executable, "-m", "skyspeck", "detect", "--sensor", "visible", *arguments
        run(*offline, *traced(tmp_path / "sockets"), *command, status=status, HOME=tmp_path)
        return (tmp_path / "sockets").read_text()

    still = write_images(tmp_path / "stills", noise(1, 64, 64, 3))
    assert "AF_INET" not in sockets(still, "--device", "openvino", status=0)
    assert "AF_INET" in sockets("rtsp://127.0.0.1:1/asked-for", status=1)
