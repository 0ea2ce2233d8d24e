"""Write made-up support tickets: three labels a class, a test file, and all labels."""

import sys
from itertools import product
from pathlib import Path

import pandas as pd

LABELS_PER_CLASS = 3
OPENINGS = ["", "Hello, ", "Urgent: ", "Sorry to bother you, but ", "For the third time, "]
ENDINGS = ["", " Please help.", " Thanks in advance.", " What can I do?"]
TROUBLES = {
    "billing": [
        "I was charged twice this month.",
        "the invoice shows the wrong amount.",
        "my refund has not come through.",
        "you took money after I canceled.",
        "the discount was not applied.",
        "my card keeps being declined.",
    ],
    "login": [
        "I forgot my password.",
        "my account is locked.",
        "the verification code never arrives.",
        "the app signs me out every minute.",
        "the reset link has expired.",
        "it says that my user name is unknown.",
    ],
    "shipping": [
        "my parcel is a week late.",
        "the courier left the box in the rain.",
        "tracking has not moved since Monday.",
        "my order went to the old address.",
        "only half of the items were delivered.",
        "nobody rang when the van came.",
    ],
}

out = Path(sys.argv[1])
rows = pd.DataFrame(
    {"text": "".join(parts), "label": label}
    for label, troubles in TROUBLES.items()
    for parts in product(OPENINGS, troubles, ENDINGS)
).sample(frac=1, random_state=0, ignore_index=True)
test, pool = rows[:60], rows[60:]
kept = pool.groupby("label").cumcount() < LABELS_PER_CLASS
out.mkdir(parents=True, exist_ok=True)
pool.assign(label=pool["label"].where(kept)).to_csv(out / "tickets.csv", index_label="id")
test.to_csv(out / "test.csv", index_label="id")
rows.to_csv(out / "all.csv", index_label="id")
