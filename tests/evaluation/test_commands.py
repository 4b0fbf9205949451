import json
import math
import re
import shutil

import pytest

from skyspeck import CameraPipeline
from skyspeck.core.errors import InputError
from skyspeck.core.settings import Settings
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import compare, evaluate, tables
from skyspeck.evaluation.footage import labelled_footage
from skyspeck.evaluation.protocols import PROTOCOLS
from skyspeck.evaluation.running import ModelRun
from skyspeck.pipeline.recordings import Runner
from skyspeck.simulation import Target, straight, thermal_scene

FEW = "--resamples", 20


@pytest.fixture
def flight(tmp_path, write_labelled_video):
    target = Target(straight((20, 20), (45, 6)), size=2.5, contrast=45)
    scene = thermal_scene([target], frames=45, size_wh=(128, 96))
    write_labelled_video(tmp_path / "sky" / "flight", scene)
    return tmp_path / "sky"


def test_each_figure_stands_under_its_protocol(skyspeck_command, small_set, small_rows):
    arguments = "eval", small_set, "--detections", small_rows, "--fov", 2, 5, *FEW
    status, text, _ = skyspeck_command(*arguments)
    assert status == 0
    assert re.search(r"Centre distance: .*F1 % +72.73 \[.*Overlap: .*Tracks: .*By clip", text, re.S)
    document = json.loads(skyspeck_command(*arguments, "--json").stdout)
    assert (document["format"], document["f1"]) == (1, 72.73)
    assert document["false_alarms_per_square_degree"] == pytest.approx(1 / 7 / 10, rel=1e-3)
    assert document["seconds"] == pytest.approx(4 / 25 + 3 * 1.5 / 30, abs=0.01)
    listed = {key for one in document["protocols"].values() for key in one["figures"]}
    numbers = {key for key, value in document.items() if isinstance(value, int | float)}
    assert numbers - listed == {"format", "drones", "frames", "seconds"}
    assert list(document["protocols"]) == list(PROTOCOLS)


def test_one_pass_gives_what_two_runs_of_detect_give(skyspeck_command, flight, tmp_path):
    def of_file(name, *options):
        skyspeck_command("detect", flight, "--csv", tmp_path / name, *options)
        return evaluate(flight, tmp_path / name).figures

    shown, every = of_file("shown.csv"), of_file("every.csv", "--min-score", 0)
    ours = evaluate(flight).figures
    assert 0 < shown["hits"] < every["hits"]
    for key in "ap_centre", "best_f1", "roc_auc", "ap50":
        assert ours[key] == every[key] != shown[key]
    for key in "precision", "recall", "f1", "f1_50", "alerts_on_drones", "idf1":
        assert ours[key] == shown[key]


def test_a_sweep_gives_what_each_sensitivity_gives_alone(skyspeck_command, flight, tmp_path):
    options = "--sweep", "--sensitivity", 0.6, "--json", "--out", tmp_path / "out"
    run = json.loads(skyspeck_command("eval", flight, *options).stdout)
    alerted = {row["sensitivity"]: row["alerted"] for row in run["by_sensitivity"]}
    assert list(alerted) == [0, 0.25, 0.5, 0.6, 0.75, 1]
    assert alerted[0.6] == run["drone_time_alerted"]
    assert alerted[0] < alerted[1] == evaluate(flight, sensitivity=1).figures["drone_time_alerted"]
    assert "false alerts, by sensitivity" in (tmp_path / "out/evaluation.html").read_text("utf-8")


def test_the_thermal_papers_low_recall_is_explained(tmp_path, write_labelled_video):
    scene = thermal_scene([Target(straight((15, 20), (45, 6)))], frames=9, size_wh=(48, 48))
    write_labelled_video(tmp_path / "flight", scene)
    paper, ours = (evaluate(tmp_path, recipe=recipe) for recipe in ("paper", "default"))
    assert paper.figures["recall"] < 12
    assert ["one frame in nine" in " ".join(run.notes) for run in (paper, ours)] == [True, False]


def test_the_library_takes_one_weather_by_its_name(flight):
    assert list(evaluate(flight, weather="fog", severity=0).weather) == ["fog"]


def test_a_folder_is_played_at_the_data_sets_rate(small_set, monkeypatch):
    times, begin = [], CameraPipeline.begin
    monkeypatch.setattr(
        CameraPipeline, "begin", lambda self, frame: times.append(frame.time) or begin(self, frame)
    )
    footage = labelled_footage(open_data_set(small_set / "hill", "test"), fps=10)
    ModelRun(Runner(Settings(sensor="thermal")), footage).rows()
    assert times == pytest.approx([0, 0.1, 0.3])


def test_weather_reports_a_loss_that_the_seed_fixes(skyspeck_command, flight):
    arguments = "eval", flight, "--weather-kind", "fog", "--severity", 1
    first, again = (json.loads(skyspeck_command(*arguments, "--json").stdout) for _ in range(2))
    fog = first["weather"]["fog"]
    loss = fog["figures"]["ap_centre"] - first["ap_centre"]
    assert fog["changes"]["ap_centre"]["change"] == pytest.approx(loss)
    assert loss < -5
    assert first == again
    text = skyspeck_command("eval", flight, "--weather", "--severity", 0).stdout
    assert re.findall(r"\n  (\w+) 0 +\+0.00 ", text) == ["fog", "rain", "noise", "compression"]


def test_a_cut_by_size_drops_the_rows_of_other_frames(small_set, small_rows):
    labels = small_set / "café.csv"
    labels.write_text(labels.read_text().replace("0,20,10,8,8", "0,14,4,20,20"))
    figures = evaluate(small_set, small_rows, target_sizes=(1, 10), resamples=0).figures
    assert [figures[key] for key in ("frames", "drones", "hits", "false_alarms")] == [5, 5, 3, 0]


def test_kinds_of_drone_count_and_other_classes_are_named(skyspeck_command, small_set, small_rows):
    classes = "Fixed-wing UAV", "not a drone", "drone operator", "Mavic", "Anafi", "bird"
    lines = (f"0,{9 * place},10,8,8,{name}\n" for place, name in enumerate(classes))
    (small_set / "café.csv").write_text("frame,x,y,w,h,class\n" + "".join(lines))
    arguments = "eval", small_set, "--detections", small_rows, "--json", *FEW
    run = json.loads(skyspeck_command(*arguments).stdout)
    named = "'not a drone' (1), 'drone operator' (1), 'mavic' (1), 'anafi' (1). Give --drone-class"
    assert run["drones"] == 4 and named in run["notes"][0]
    told = skyspeck_command(*arguments, "--drone-class", "Mavic", "--drone-class", "Anafi")
    assert json.loads(told.stdout)["drones"] == 6


def test_warnings_on_the_data_stay_with_the_result(
    skyspeck_command, small_set, small_rows, tmp_path
):
    shutil.copy(small_set / "café.mkv", small_set / "bare.mkv")
    with (small_set / "hill.csv").open("a") as labels:
        labels.write("\n12,20,10,8,8,drone")
    (tmp_path / "data").mkdir()
    small_set.rename(tmp_path / "data/train")
    options = "--detections", small_rows, "--json", "--out", tmp_path / "out", *FEW
    _, text, errors = skyspeck_command("eval", tmp_path / "data", *options)
    page = (tmp_path / "out/evaluation.html").read_text("utf-8")
    for warning in "training data is scored", "are not in the footage", "for want of labels":
        assert [place.count(warning) for place in (text, page, errors)] == [1, 1, 1]


def test_footage_that_is_cut_short_gives_no_figures(skyspeck_command, flight):
    video = flight / "flight.mkv"
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    status, text, errors = skyspeck_command("eval", flight, "--sensor", "thermal")
    assert (status, text) == (1, "")
    assert "flight.mkv: cut short" in errors


@pytest.mark.parametrize(
    "options",
    [
        ["--weather"],
        ["--sweep"],
        ["--recipe", "paper"],
        ["--fov", 0, 3],
        ["--weather-kind", "hail"],
    ],
)
def test_options_that_cannot_apply_are_usage_errors(
    skyspeck_command, small_set, small_rows, options
):
    assert skyspeck_command("eval", small_set, "--detections", small_rows, *options).status == 2


def test_the_report_is_whole_keeps_text_as_text_and_replaces_nothing(
    small_set, small_rows, tmp_path
):
    out, name = tmp_path / "out", "<script>$x^$&"
    out.mkdir()
    (out / "evaluation.html").write_text("mine")
    (small_set / "hill").rename(small_set / "a&b")
    (small_set / "hill.csv").rename(small_set / "a&b.csv")
    small_rows.write_text(small_rows.read_text("utf-8").replace("hill", "a&b"), "utf-8")
    run = evaluate(small_set, small_rows, out=out, name=name, fov=(3, 3), resamples=20)
    page = (out / "evaluation-2.html").read_text("utf-8")
    assert (out / "evaluation.html").read_text() == "mine"
    assert (out / "evaluation-2.json").read_text() == run.to_json()
    assert "&lt;script&gt;$x^$&amp;" in page
    assert "<script" not in page
    assert re.findall(r"(a&amp;b|café), frame (\d+)", page) == [
        ("a&amp;b", "10"),
        ("café", "2"),
        ("café", "3"),
    ]
    sources = re.findall(r'(?:src|href)="([^;"]*)', page)
    assert sources == ["data:image/svg+xml"] * 4 + ["data:image/jpeg"] * 3


def test_runs_are_laid_side_by_side(skyspeck_command, small_set, small_rows, tmp_path):
    def saved(stem, data, **options):
        path = tmp_path / f"{stem}.json"
        path.write_text(evaluate(data, small_rows, resamples=20, **options).to_json())
        return path

    runs = saved("all", small_set), saved("strict", small_set, min_score=0.75)
    status, text, _ = skyspeck_command("compare", *runs, "--out", tmp_path / "both")
    assert status == 0
    assert re.search(r"recall \(centre\) +-33.34 \[-66.7, \+0.0\]", text)
    assert re.search(r"recall % +66.67 \[.*\] +33.33 \[", text)
    assert "strict</span>" in (tmp_path / "both/comparison.html").read_text("utf-8")

    other = saved("other", small_set, target_sizes=(1, 10), name="cut")
    document = json.loads(skyspeck_command("compare", runs[0], other, "--json").stdout)
    assert document["changes"]["cut"]["recall"] == {"change": 0}
    assert "cut was judged on other labels than rows." in document["notes"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2, but this version reads 1"),
        ({"curves": None}, "curves is missing or damaged"),
        ({"recall": "high"}, "recall is missing or damaged"),
        ({"frames": 0}, "frames is missing or damaged"),
        ({"curves": {"centre": {}}}, "curves is missing or damaged"),
    ],
)
def test_a_result_that_cannot_be_compared_is_named(
    skyspeck_command, small_set, small_rows, tmp_path, change, message
):
    path = tmp_path / "run.json"
    document = json.loads(evaluate(small_set, small_rows, resamples=0).to_json())
    path.write_text(json.dumps(document | change))
    status, _, errors = skyspeck_command("compare", path, path)
    assert status == 1
    assert f"run.json: {message}" in errors


def damaged(value):
    """Copies with one thing wrong, at any depth."""
    yield from (None, "text", math.nan, 10**400, [], {}, [[1]])
    if isinstance(value, dict):
        for key in value:
            yield {other: inner for other, inner in value.items() if other != key}
            yield from (value | {key: inner} for inner in damaged(value[key]))
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([inner, *value[1:]] for inner in damaged(value[0]))


def test_no_damage_to_a_result_gets_past_its_reading(small_set, small_rows, tmp_path):
    whole = evaluate(small_set, small_rows, resamples=2, fov=(2, 5), target_sizes=(1, math.inf))
    path, refused = tmp_path / "run.json", 0
    path.write_text(whole.to_json())
    assert compare(path, whole).runs[0].figures == whole.figures
    for document in damaged(json.loads(whole.to_json())):
        path.write_text(json.dumps(document))
        try:
            comparison = compare(path, whole)
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            refused += 1
            continue
        run = comparison.runs[0]
        assert tables.describe(run) and tables.describe_intervals(run) is not None
        shown = *tables.comparison_tables(comparison), tables.compared_clips(comparison.runs, 9)
        assert all(tables.as_text(table) for table in shown if table.rows)
        # Plots are too slow to draw every time, so what they draw must be whole.
        assert run.curves == whole.curves
        assert run.data["square_degrees"] in (10, None)
    assert refused
