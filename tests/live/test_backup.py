import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from live_rig import wait_for

from skyspeck.live.storage.alert_folder import AlertFolder


def test_a_site_starts_from_the_backup_of_a_running_one(
    supervisor_of, spot_clip, skyspeck_command, tmp_path
):
    state, out = tmp_path / "state", tmp_path / "copies/one"
    site = supervisor_of({"source": spot_clip(shown=range(2, 9), length=12)})
    alert = wait_for(lambda: site.events("track_end"))[0]["alert"]
    wait_for(lambda: site.archive.used_bytes and site.archive.folder(alert).clip.exists())
    site.store.hold(alert, True, "Ann")
    site.controls.disarm("north", "Ann")
    (state / "classifier.json").write_text("{}")
    names = "snapshot.jpg", "close-up.jpg", "clip.mp4", "tracks.json"
    files = [site.web.get(f"api/alerts/{alert}/{x}").raise_for_status().content for x in names]
    events = site.events()

    assert skyspeck_command("backup", state, "--out", out).status == 0
    assert site.store.audit(1)[0].action == "made a backup"
    assert list(out.parent.iterdir()) == [out] and out.stat().st_mode & 0o077 == 0
    site.stop()
    shutil.rmtree(state)
    shutil.copytree(out, state)

    site = supervisor_of({"source": "/dev/video99"})
    assert [site.web.get(f"api/alerts/{alert}/{name}").content for name in names] == files
    assert site.web.get(f"api/incidents/{alert}").json()["held"]
    assert site.events()[: len(events)] == events
    assert not site.controls.is_armed("north", 0) and (state / "classifier.json").exists()
    assert site.problems() == []


def test_a_clip_that_is_finished_during_a_backup_is_in_it_whole(
    store, skyspeck_command, monkeypatch, tmp_path, tmp_path_factory
):
    finishing, evicted = (AlertFolder.of(tmp_path, name) for name in ("one", "other"))
    for folder in finishing, evicted:
        folder.path.mkdir(parents=True)
        folder.original(".mp4").write_bytes(b"half")
    copy = shutil.copyfile

    def copy_beside_the_archive(source, target):
        if source.parent == evicted.path:
            shutil.rmtree(evicted.path)
        copy(source, target)
        if source == finishing.original(".mp4"):
            source.rename(finishing.clip).write_bytes(b"whole")

    monkeypatch.setattr(shutil, "copyfile", copy_beside_the_archive)
    out = tmp_path_factory.mktemp("backup") / "out"
    assert skyspeck_command("backup", tmp_path, "--out", out).status == 0
    assert [(x.name, x.read_bytes()) for x in out.glob("alerts/*/*")] == [("clip.mp4", b"whole")]


def test_a_backup_keeps_the_schema_and_leaves_nothing_when_refused(
    skyspeck_command, monkeypatch, tmp_path
):
    zipfile.ZipFile(Path(__file__).with_name("site-0.1.0.zip")).extractall(tmp_path)
    state, out = tmp_path / "site-state", tmp_path / "copies/one"

    def complaint(source=state, target=out.with_name("two")):  # noqa: B008
        outcome = skyspeck_command("backup", source, "--out", target)
        assert outcome.status == 1 and list(out.parent.iterdir()) == [out]
        return outcome.stderr

    assert skyspeck_command("backup", state, "--out", out).status == 0
    with closing(sqlite3.connect(out / "events.sqlite")) as copy:
        assert copy.execute("PRAGMA user_version").fetchone() == (1,)
    assert "exists already" in complaint(target=out)
    assert "inside the state folder" in complaint(target=state / "alerts/copy")
    assert "not a state folder" in complaint(source=tmp_path)
    with (state / "events.sqlite").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 4096)
    assert "is damaged" in complaint()
    usage = shutil.disk_usage(tmp_path)._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "0.1 GB are free" in complaint()
