"""Writes a small model of each kind in the present format. Run it once for a new format."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from samples import stored_cases

from fewlabel import FewLabelClassifier
from fewlabel.estimators.saving import FORMAT

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir()
    expected = {}
    for name, (rows, labels, options) in stored_cases().items():
        fitted = FewLabelClassifier(**options).fit(rows, labels)
        fitted.save(folder / name)
        expected[name] = fitted.predict_proba(rows[:6]).round(6).tolist()
    fitted.report_.write(folder)
    (folder / "report.html").unlink()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
