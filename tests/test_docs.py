import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fewlabel.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles}


@pytest.mark.parametrize("kind", [pytest.param("text", marks=pytest.mark.hub), "images", "tables"])
def test_a_tutorials_commands_run(kind, tmp_path):
    page = (ROOT / "docs" / "tutorials" / f"{kind}.md").read_text("utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    for named in re.findall(r"`(demo/[\w./]+)`", page):
        assert (tmp_path / named).exists()


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for name, command in typer.main.get_command(app).commands.items():
        assert f"fewlabel {name}" in manual or f"`{name} " in manual
        for option in command.params:
            spellings = [each for each in option.opts + option.secondary_opts if each[0] == "-"]
            assert not spellings or any(each in manual for each in spellings)
