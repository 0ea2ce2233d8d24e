import pytest

from fewlabel import FewLabelError
from fewlabel.core.atomic import new_folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run" / "mine").mkdir(parents=True)
    for name in ("result", "stale", "mine/result"):
        (tmp_path / "run" / name).write_text("old")
    return tmp_path / "run"


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*") if p.is_file()
    }


def test_an_interruption_leaves_everything_as_it_was(folder):
    before = contents(folder.parent)

    def write():
        with new_folder(folder) as draft:
            (draft / "result").write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert contents(folder.parent) == before


def test_the_working_folder_is_not_pulled_from_under_the_shell(folder, monkeypatch):
    monkeypatch.chdir(folder / "mine")
    with pytest.raises(FewLabelError, match="inside it"), new_folder(folder):
        pass
