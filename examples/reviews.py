"""Write made-up hotel reviews, each about any number of topics: 40 labeled, and a test file."""

import random
import sys
from pathlib import Path

import pandas as pd

ROWS, LABELED, TEST_ROWS = 900, 40, 100
ASIDES = ["We stayed {} nights.", "We had room {}.", "A trip with {} colleagues.", "Booking {}."]
REMARKS = {
    "breakfast": ["Breakfast was superb.", "The eggs were cold.", "Great coffee and pastries."],
    "cleanliness": ["The room was spotless.", "Dirty sheets.", "There was mold in the shower."],
    "noise": ["Far too noisy.", "We heard the traffic all night.", "Very quiet rooms."],
    "price": ["Good value.", "Much too expensive.", "The price was fair."],
    "staff": ["Friendly staff.", "The receptionist was rude.", "The manager helped us a lot."],
}

random.seed(0)
reviews = []
for _ in range(ROWS):
    topics = [topic for topic in REMARKS if random.random() < 0.3]
    aside = random.choice(ASIDES).format(random.randint(2, 99))
    sentences = [aside, *(random.choice(REMARKS[topic]) for topic in topics)]
    random.shuffle(sentences)
    reviews.append({"text": " ".join(sentences), "label": ";".join(topics) or "none"})

out, rows = Path(sys.argv[1]), pd.DataFrame(reviews)
pool = rows[:-TEST_ROWS]
out.mkdir(parents=True, exist_ok=True)
pool.assign(label=pool["label"][:LABELED]).to_csv(out / "reviews.csv", index_label="id")
rows[-TEST_ROWS:].to_csv(out / "test.csv", index_label="id")
rows.to_csv(out / "all.csv", index_label="id")
