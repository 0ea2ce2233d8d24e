import os

import pytest

from fewlabel.core.outputs import check_output, output_file, output_folder


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def write(path, text):
    with output_file(path) as draft:
        draft.write_text(text)


def test_owned_files_are_replaced_and_the_users_are_kept(tmp_path):
    run, owned = tmp_path / "run", ("result", "stale/*")
    with output_folder(run, "run", owned) as draft:
        (draft / "stale").mkdir()
        for name in ("result", "stale/part"):
            (draft / name).write_text("old")
    (run / "mine").mkdir()
    (run / "mine" / "result").write_text("mine")
    with output_folder(run, "run", owned) as draft:
        (draft / "result").write_text("new")
    assert contents(tmp_path) == {"run/result": "new", "run/mine/result": "mine"}
    assert not (run / "stale").exists()


def test_an_edit_made_while_the_command_works_is_kept(tmp_path):
    path = tmp_path / "out.csv"
    write(path, "old")
    check_output(path, [], lambda: False)

    def write_slowly():
        with output_file(path) as draft:
            path.write_text("mine")
            draft.write_text("new")

    with pytest.warns(UserWarning, match="was edited"):
        write_slowly()
    assert sorted(contents(tmp_path).values()) == ["mine", "new"]


@pytest.mark.filterwarnings("ignore:.*was edited")
def test_a_kept_copy_that_was_edited_again_is_not_overwritten(tmp_path):
    path = tmp_path / "out.csv"
    write(path, "old")
    path.write_text("mine")
    write(path, "new")
    next(tmp_path.glob("out-edited-*")).write_text("mine, and more")
    path.write_text("mine")
    write(path, "new")
    assert sorted(contents(tmp_path).values()) == ["mine", "mine, and more", "new"]


def test_an_output_is_written_without_a_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "file" / "cache"))
    write(tmp_path / "out.csv", "new")
    assert (tmp_path / "out.csv").read_text() == "new"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_draft_is_private(tmp_path):
    write(tmp_path / "run" / "out.csv", "old")
    with output_file(tmp_path / "run" / "out.csv") as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o077 == 0
    with output_folder(tmp_path / "run", "run", ()) as draft:
        assert draft.stat().st_mode & 0o077 == 0
