"""Write scikit-learn's wines as a table with three labels a class, a test file, and all labels.

The wines were analyzed and labeled by Forina et al. (UCI Machine Learning Repository).
"""

import sys
from pathlib import Path

from sklearn.datasets import load_wine

LABELS_PER_CLASS = 3

out, wines = Path(sys.argv[1]), load_wine(as_frame=True).frame.sample(frac=1, random_state=0)
wines["cultivar"] = wines.pop("target").map(dict(enumerate("ABC")))
test, pool = wines[:50], wines[50:]
kept = pool.groupby("cultivar").cumcount() < LABELS_PER_CLASS
out.mkdir(parents=True, exist_ok=True)
pool.assign(cultivar=pool["cultivar"].where(kept)).to_csv(out / "wines.csv", index_label="id")
test.to_csv(out / "test.csv", index_label="id")
wines.to_csv(out / "all.csv", index_label="id")
