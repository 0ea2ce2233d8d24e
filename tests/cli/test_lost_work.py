import json
import os
import shutil
import stat
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from samples import tickets

from fewlabel import load

FIT = "fit tickets.csv --out run --encoder tfidf --method linear"
STORED_RUN = Path(__file__).parents[1] / "stored" / "format-1" / "run"


def add_line(path, line="# mine\n"):
    with Path(path).open("a") as file:
        file.write(line)
    return Path(path).read_bytes()


def add_notes(path):
    match Path(path).suffix:
        case ".xlsx":
            workbook = openpyxl.load_workbook(path)
            workbook.create_sheet("notes")["A1"] = "mine"
            workbook.save(path)
        case ".parquet":
            pd.read_parquet(path).assign(note="mine").to_parquet(path)
        case _:
            Path(path).write_text(Path(path).read_text().replace("e", "E", 1))
    return Path(path).read_bytes()


def copies(folder="."):
    found = [*Path(folder).rglob("*-edited-*"), *Path(folder).rglob("*-earlier-*")]
    return {path.name.rsplit("-", 1)[0] + path.suffix: path.read_bytes() for path in found}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_an_output_is_replaced_until_it_is_changed(fewlabel, suffix):
    fewlabel(FIT)
    commands = ["predict run test.csv", "suggest run", "audit run", "suggest tickets.csv"]
    commands[-1] += " --encoder tfidf"
    for command in commands:
        fewlabel(f"{command} --out out.{suffix}")
    changed = add_notes(f"out.{suffix}")
    for command in commands:
        assert "was changed" in fewlabel(f"{command} --out out.{suffix}", fails=True)
    assert Path(f"out.{suffix}").read_bytes() == changed
    assert {path.name for path in Path().iterdir()} == {
        *("tickets.csv", "test.csv", "run", f"out.{suffix}")
    }


def test_another_run_may_replace_untouched_predictions(fewlabel):
    fewlabel(FIT)
    fewlabel("fit tickets.csv --out other --encoder tfidf --method poisson")
    fewlabel("predict run tickets.csv --out out.csv")
    fewlabel("predict other test.csv --out out.csv")
    assert (len(pd.read_csv("out.csv")), copies()) == (30, {})


@pytest.mark.parametrize("command", ["predict next test.csv", "suggest next", "audit next"])
def test_an_untouched_output_that_a_run_was_fitted_on_is_not_replaced(fewlabel, command):
    fewlabel(FIT)
    fewlabel("predict run tickets.csv --out out.csv")
    fewlabel("fit out.csv --out next --encoder tfidf --method linear")
    assert "is an input" in fewlabel(f"{command} --out out.csv", fails=True)


def test_predictions_with_no_checksum_are_kept_once(fewlabel, monkeypatch, tmp_path):
    fewlabel(FIT)
    fewlabel("predict run test.csv --out out.csv")
    changed = add_notes("out.csv")
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "another-cache"))
    assert "kept as out-earlier-" in fewlabel("predict run test.csv --out out.csv")
    assert "kept as" not in fewlabel("predict run tickets.csv --out out.csv")
    assert copies() == {"out-earlier.csv": changed}


@pytest.mark.parametrize("name", ["report.html", "report.json", "fit.json", "model/model.json"])
def test_a_refit_keeps_an_edited_file_of_the_run(fewlabel, name):
    fewlabel(FIT)
    edited = add_line(f"run/{name}", "\n")
    Path("run/model/notes.txt").write_text("mine")
    Path("run/empty").mkdir()
    assert "was edited" in fewlabel(f"{FIT} --seed 1")
    fewlabel(FIT)
    assert list(copies().values()) == [edited]
    assert Path("run/model/notes.txt").read_text() == "mine"
    assert Path("run/empty").is_dir()


def test_evaluate_keeps_an_edited_report(fewlabel):
    fewlabel(FIT)
    edited = add_line("run/report.html")
    fewlabel("evaluate run test.csv")
    assert copies() == {"report-edited.html": edited}


def test_a_run_on_another_machine_is_known_to_be_untouched(fewlabel, monkeypatch, tmp_path):
    fewlabel(FIT)
    fewlabel("evaluate run test.csv")
    shutil.copytree("run", "moved")
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "another-cache"))
    fewlabel("fit tickets.csv --out moved --encoder tfidf --method poisson")
    assert copies() == {}


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_refit_of_format_1_keeps_what_may_have_been_edited(fewlabel, is_edited):
    shutil.copytree(STORED_RUN, "run")
    Path("run/labels.jsonl").unlink()  # They are for other rows.
    if is_edited:
        add_line("run/predictions.csv")
    fewlabel(FIT)
    expected = {"fit-earlier.json", "report-earlier.json", "model-earlier.json"}
    assert set(copies()) == expected | ({"predictions-edited.csv"} if is_edited else set())


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize("content", ["", '{"fewlabel_for', "[]"])
def test_a_fit_mends_a_damaged_model(fewlabel, content, has_record):
    fewlabel(FIT)
    fewlabel("audit run --out audit.csv")
    entry = {"row": 0, "fingerprint": "0", "column": "other", "label": "a"}
    Path("run/labels.jsonl").write_text(json.dumps(entry))
    before = {name: Path("run", name).read_bytes() for name in ("audit.json", "labels.jsonl")}
    edited = add_line("run/predictions.csv")
    if not has_record:
        for record in list(Path("run").rglob(".fewlabel.json")):
            record.unlink()
    Path("run/model/model.json").write_text(content)
    for command in ("predict run test.csv", "suggest run"):
        assert "fit it again" in fewlabel(f"{command} --out out.csv", fails=True)
    fewlabel(FIT)
    fewlabel("predict run test.csv --out out.csv")
    assert {name: Path("run", name).read_bytes() for name in before} == before
    assert copies()["predictions-edited.csv"] == edited


def test_an_export_keeps_an_edited_script_and_extra_files(fewlabel):
    rows, truth = tickets(90)
    pd.DataFrame({"x": range(90), "y": rows.index % 7, "label": truth}).to_csv("t.csv", index=False)
    fewlabel("fit t.csv --out run --method linear")
    fewlabel("export run --out onnx")
    original, edited = Path("onnx/predict.py").read_bytes(), add_line("onnx/predict.py")
    Path("onnx/requirements.txt").write_text("flask\n")
    Path("onnx/tokenizer-mine.json").write_text("{}")
    assert "was edited" in fewlabel("export run --out onnx")
    assert copies() == {"predict-edited.py": edited, "requirements-edited.txt": b"flask\n"}
    assert Path("onnx/predict.py").read_bytes() == original
    assert Path("onnx/tokenizer-mine.json").read_text() == "{}"


def test_an_export_without_checksums_leaves_its_graph_outside_the_new_one(fewlabel):
    shutil.copytree(STORED_RUN, "run")
    fewlabel("export run --out onnx")
    Path("onnx/.fewlabel.json").unlink()
    Path("onnx/model.onnx").write_bytes(b"training rows")
    assert "may hold training rows" in fewlabel("export run --out onnx")
    assert copies() == {"model-earlier.onnx": b"training rows"}
    assert copies("onnx") == {}


def test_saving_over_a_model_of_format_1_leaves_nothing_of_it_inside(fewlabel):
    shutil.copytree(STORED_RUN / "model", "model")
    earlier = Path("model/model.json").read_bytes()
    fewlabel(FIT.replace("linear", "auto") + " --effort fast")
    with pytest.warns(UserWarning, match="no checksum|may hold training rows"):
        load("run").save("model")
    assert copies() == {"model-earlier.json": earlier}
    assert copies("model") == {}


def test_a_study_keeps_an_edited_table(fewlabel):
    study = "study labels test.csv --out study --encoder tfidf --method linear --jobs 1 --labels 6"
    fewlabel(f"{study} --seeds 1")
    edited = add_line("study/table.tex")
    fewlabel(f"{study} --seeds 2")
    assert copies() == {"table-edited.tex": edited}


def test_python_warns_of_what_it_keeps(fewlabel):
    fewlabel(FIT)
    rows, _ = tickets(90)
    model = load("run").set_params(method="poisson").fit(rows["text"], rows["label"])
    Path("report.html").write_text("mine")
    with pytest.warns(UserWarning, match="kept as report-earlier-"):
        model.report_.write(".")
    model.save("model")
    edited = add_line("model/model.json", "\n")
    with pytest.warns(UserWarning, match="kept as model-edited-"):
        model.save("model")
    assert copies() == {"report-earlier.html": b"mine", "model-edited.json": edited}


def test_a_loaded_run_has_the_classes_and_shares_of_its_fit(fewlabel):
    names = sorted(set(tickets(90)[1]))
    Path("classes.txt").write_text("\n".join(names))
    fewlabel(f"{FIT} --classes classes.txt --shares {names[0]}=50%")
    assert (load("run").classes, load("run").shares) == (names, {names[0]: 0.5})


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_rewrite_keeps_permissions(fewlabel):
    commands = [FIT, "evaluate run test.csv", "audit run --out audit.xlsx"]
    commands += [f"predict run test.csv --out out.{suffix}" for suffix in ("csv", "parquet")]
    for command in commands:
        fewlabel(command)
    modes = {path: 0o750 if path.is_dir() else 0o600 for path in Path().rglob("*")}
    for path, wanted in modes.items():
        path.chmod(wanted)
    for command in commands:
        fewlabel(command)
    assert {path: mode(path) for path in Path().rglob("*")} == modes


def test_an_output_that_is_a_link_stays_one(fewlabel):
    fewlabel(FIT)
    fewlabel("predict run tickets.csv --out real.csv")
    Path("link.csv").symlink_to("real.csv")
    fewlabel("predict run test.csv --out link.csv")
    assert Path("link.csv").is_symlink()
    assert len(pd.read_csv("real.csv")) == 30
