"""Imperfect labels of the kinds that users already have: rules, a word list and an old system.

The rules were written once, from the classes' names, without a look at any label.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

# The keys are the starts of the classes' names, in lower case.
KEYWORDS = {
    "ag_news": {
        "world": "president|minister|government|troops|killed|election|police|war|rebels",
        "sport": "coach|season|league|cup|victory|team|champion|olympic|game",
        "business": "profit|shares|stocks|prices|investors|earnings|bank|billion|sales",
        "sci": "software|internet|computer|scientists|space|web|technology|online|wireless",
    },
    "dbpedia14": {
        "company": "company|corporation|manufacturer|firm",
        "educational": "school|university|college",
        "artist": "singer|musician|painter|writer|author",
        "athlete": "footballer|player|cricketer|olympics",
        "office": "politician|senator|minister|elected",
        "mean": "ship|aircraft|locomotive|car|navy",
        "building": "building|church|house|museum",
        "natural": "river|mountain|lake|crater",
        "village": "village",
        "animal": "moth|beetle|snail|fish|bird",
        "plant": "plant|tree|flowering|orchid",
        "album": "album",
        "film": "film",
        "written": "novel|book|magazine|journal|newspaper",
    },
}
OLD_ROWS = 500  # that an old system was trained on


def guesses(folder: Path, rows: pd.DataFrame, classes: np.ndarray) -> pd.Series:
    """The weak source's class for each row, or a gap."""
    if folder.name in KEYWORDS:
        return _by_keywords(rows["text"], KEYWORDS[folder.name], classes)
    if folder.name == "sst2":
        return _by_word_list(rows["text"])
    if folder.name == "adult":
        return _by_income_rule(rows.rename(columns=lambda name: name.replace("-", "_")), classes)
    old = old_rows(folder)
    if "text" in rows:
        model = make_pipeline(TfidfVectorizer(), ComplementNB()).fit(old["text"], old["label"])
        return pd.Series(model.predict(rows["text"]), rows.index)
    tree = DecisionTreeClassifier(random_state=0).fit(old.drop(columns="label"), old["label"])
    return pd.Series(tree.predict(rows.drop(columns="label")), rows.index)


def old_rows(folder: Path) -> pd.DataFrame:
    """The rows that the old system learned from, which are then left out of the pool."""
    return pd.read_parquet(folder / "train.parquet")[:OLD_ROWS]


def _by_keywords(texts: pd.Series, keywords: dict[str, str], classes: np.ndarray) -> pd.Series:
    names = {start: next(c for c in classes if c.lower().startswith(start)) for start in keywords}
    patterns = {names[start]: rf"\b(?:{words})\b" for start, words in keywords.items()}
    hits = pd.DataFrame({name: texts.str.count(p, re.IGNORECASE) for name, p in patterns.items()})
    return hits.idxmax(axis=1).where(hits.eq(hits.max(axis=1), axis=0).sum(axis=1) == 1)


def _by_word_list(texts: pd.Series) -> pd.Series:
    """VADER (Hutto and Gilbert, 2014), with its usual band of neutral scores."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    reader = SentimentIntensityAnalyzer()
    scores = texts.map(lambda text: reader.polarity_scores(text)["compound"])
    return (scores > 0).map({True: "positive", False: "negative"}).where(scores.abs() >= 0.05)


def _by_income_rule(rows: pd.DataFrame, classes: np.ndarray) -> pd.Series:
    is_married = rows["marital_status"].str.startswith("Married-civ")
    is_high = (is_married & (rows["education_num"] >= 13)) | (rows["capital_gain"] > 5000)
    return pd.Series(classes[is_high.to_numpy(int)], rows.index)
