import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fewlabel.cli import app
from fewlabel.methods.catalog import all_methods

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PYTHON = re.compile(r"```python\n(.*?)```", re.DOTALL)
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    if page.parent.name != "tutorials"  # Theirs need the files that their commands write.
    for code in PYTHON.findall(page.read_text("utf-8"))
]
COMMANDS = typer.main.get_command(app).commands
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
DOCUMENTED_PACKAGES = [
    *("api", "cli", "core", "data", "encoders/pretrained", "export", "nn", "report", "server"),
    *("studies", "workflow"),
]
# Programs that followed the manual of version 0.1.0 import these.
RELEASED_IMPORTS = {
    "fewlabel": "FewLabelClassifier FewLabelError FewLabelGenerator load study",
    "fewlabel.core.settings": "setting",
    "fewlabel.methods": """Adversarial Auto Cluster Distillation Ensemble Entailment EntMin
        FeatureMethod FixMatch FlexMatch FreeMatch ICT ITFT LabelPropagation LabelSpreading
        LabelsOnly Linear LMFT MeanTeacher Method MetricSpreading MixMatch NoisySelfTraining
        NoisyStudent PiModel Poisson Prompt PseudoLabel ReMixMatch S4L SelfTraining SentAugment
        Snapshots SoftMatch STraTA Student Supervised SVM TemporalEnsembling TrainedMethod Transfer
        Trees UDA VAT VATEntMin""",
    "fewlabel.methods.geometry.scorers": """LinearScorer LogScorer Scorer SoftmaxScorer SumScorer
        VoteScorer spread_of""",
    "fewlabel.methods.text.base": "TextMethod",
    "fewlabel.methods.trained.base": "Consistency Regularizer",
    "fewlabel.methods.trained.losses": "cross_entropy",
    "fewlabel.methods.trained.matching": "Matching",
}


def options_of(command):
    spellings = (each for p in COMMANDS[command].params for each in p.opts + p.secondary_opts)
    return set(filter(OPTION.fullmatch, spellings))


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles}


@pytest.mark.parametrize(
    "kind",
    [*(pytest.param(k, marks=pytest.mark.hub) for k in ("text", "multilabel")), "images", "tables"],
)
def test_a_tutorials_commands_and_code_run(kind, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "tutorials" / f"{kind}.md").read_text("utf-8")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    for named in re.findall(r"`(demo/[\w./]+)`", page):
        assert (tmp_path / named).exists()
    monkeypatch.chdir(tmp_path)
    exec("".join(PYTHON.findall(page)), names := {})
    assert names["run"].predictions["accepted"].mean() > 0.5


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_section_lists_just_its_options(name):
    page = (ROOT / "docs" / "reference" / "commands.md").read_text("utf-8")
    sections = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE))
    assert sections.keys() == COMMANDS.keys()
    first_cells = "".join(re.findall(r"^\|(.*?)\|", sections[name], re.MULTILINE))
    assert set(OPTION.findall(first_cells)) == options_of(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_are_shown_with_their_own_options(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    for name, rest in re.findall(rf"(?:fewlabel |`)({'|'.join(COMMANDS)}) ([^`\n]*)", text):
        assert set(OPTION.findall(rest)) <= options_of(name) | {"--help"}, f"{name} {rest}"


def test_every_method_is_in_the_reference():
    reference = ROOT / "docs" / "reference"
    api = re.findall(r"^::: (\S+)", (reference / "api" / "methods.md").read_text("utf-8"), re.M)
    overview = (reference / "methods.md").read_text("utf-8")
    for name, method in all_methods().items():
        assert f"{method.__module__}.{method.__name__}" in api
        assert f"`{name}`" in overview


@pytest.mark.parametrize("module", RELEASED_IMPORTS)
def test_import_paths_of_the_first_release_work(module):
    imported = importlib.import_module(module)
    assert [name for name in RELEASED_IMPORTS[module].split() if not hasattr(imported, name)] == []
