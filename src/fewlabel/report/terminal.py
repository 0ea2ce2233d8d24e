"""The report in a few lines of plain text."""

from collections.abc import Iterator

from fewlabel.core.progress import printable
from fewlabel.core.wording import counted
from fewlabel.report.advice import next_step
from fewlabel.report.classes import beats_majority, counted_classes, quoted
from fewlabel.report.facts import Facts, column, generates, is_multilabel
from fewlabel.report.places import Place
from fewlabel.report.teachers import teacher_use
from fewlabel.report.threshold import acceptance_of
from fewlabel.report.verdict import Figure, Verdict, verdict_of
from fewlabel.report.wording import one_line, percent, points, score, span


def summary(facts: Facts, place: Place) -> str:
    """How good the model is, which rows to accept and what to do next. Then the verdict."""
    verdict, rows = verdict_of(facts), facts["input"]
    step = next_step(facts, verdict, place)
    what = facts["encoders"][0] if generates(facts) else counted_classes(facts)
    sizes = f"{rows['labeled']:,} labeled and {counted(rows['unlabeled'], 'unlabeled row')}"
    predictions = place.predictions
    if place.has_columns:
        predictions += f", column {column(facts, 'prediction')}"
    first = [
        *((figure.title, _with_interval(figure)) for figure in verdict.figures),
        ("Majority baseline", "" if generates(facts) else _majority(facts, verdict)),
        *((each["name"], _score(each)) for each in facts.get("scores", [])[1:]),
        ("Based on", verdict.evidence),
        *_robustness(facts.get("robustness", {})),
        ("Predictions", predictions),
        *_accepted(facts),
        ("To check", "" if generates(facts) else _to_check(facts)),
    ]
    second = [
        (verdict.gain.title, _with_interval(verdict.gain) if facts["baseline"] else ""),
        ("Model", f"{facts['baseline' if verdict.uses_baseline else 'method']}; {what}, {sizes}"),
        *(("Teacher", _teacher(each, facts)) for each in facts.get("teachers", [])),
    ]
    lines = [
        f"{verdict.quality}.",
        *_table(first, facts["verdict"]["notes"]),
        f"Next: {step.action}.",
        *(f"  {line}" for line in step.command.splitlines()),
        "",
        f"{verdict.headline}." + (f" {verdict.meaning}" if verdict.uses_baseline else ""),
        *_table(second, facts["notes"]),
    ]
    return printable("\n".join(lines))


def _table(entries: list[tuple[str, str]], notes: list[str]) -> list[str]:
    """The entries that have a text, aligned, and then the notes. An empty title continues one."""
    entries = [(title and f"{title}:", text) for title, text in entries if text]
    width = max(22, *(len(title) for title, _ in entries))
    lines = [f"  {title:<{width}} {text}" for title, text in entries]
    return lines + [f"  Note: {one_line(note, 400)}" for note in notes]


def _accepted(facts: Facts) -> list[tuple[str, str]]:
    if not (accepted := acceptance_of(facts)):
        return []
    if not facts["threshold"]:
        return [("Accepted", f"{accepted.value}. {accepted.meaning}")]
    among = "" if accepted.coverage is None else " of the unlabeled rows"
    where = f"{accepted.value}{among}, column {column(facts, 'accepted')}"
    return [("Accepted", where), ("", accepted.meaning)]


def _majority(facts: Facts, verdict: Verdict) -> str:
    """Shown only where the accuracy could mislead."""
    if not (majority := facts["majority"]) or (not verdict.f1 and beats_majority(facts)):
        return ""
    name = quoted(facts["classes"][majority["class"]]["name"])
    return f"{percent(majority['accuracy'])} accuracy by always guessing {name}"


def _robustness(found: Facts) -> Iterator[tuple[str, str]]:
    def of_each(shares: list[float]) -> str:
        return ", ".join(f"{n} {percent(s)}" for n, s in zip(found["models"], shares, strict=True))

    if attacks := found.get("attacks"):
        for kind in ("fgsm", "pgd"):
            middle = of_each([accuracy[3] for accuracy in attacks[kind]])
            radius, is_pixels = attacks["radii"][3], attacks["space"] == "pixels"
            within = f"{255 * radius:g}/255" if is_pixels else f"{radius:g} deviations"
            yield f"Accuracy under {kind.upper()}", f"{middle}, at {within}"
    for key, title, index in (
        ("corruptions", "Error if corrupted", "mCE"),
        ("flips", "Flips", "mFR"),
    ):
        if part := found.get(key):
            relative = (
                part["reference"] and f"{part['relative'][0]:.1f} to {part['reference']}'s 100"
            )
            yield title, of_each(part["mean"]) + (f"; {index} {relative}" if relative else "")
    if text := found.get("text"):
        for key, title in (("typos", "With typos"), ("dropped", "With words dropped")):
            middle = of_each([accuracy[2] for accuracy in text[key]])
            yield title, f"{middle}, at {text['shares'][2]:.0%} of the words"


def _teacher(teacher: Facts, facts: Facts) -> str:
    name, accuracy = one_line(teacher["name"], 60), teacher["accuracy"]["estimate"]
    if not (checked := teacher["checked"]):
        right = ""
    elif is_multilabel(facts):
        right = f"micro-F1 {percent(accuracy)} on {counted(checked, 'labeled row')}; "
    else:
        right = f"right on {percent(accuracy)} of {counted(checked, 'label')}; "
    return f"{name}: {right}{teacher_use(teacher, facts)}"


def _to_check(facts: Facts) -> str:
    found = {
        "doubtful label": len(facts["doubtful"]),
        "conflicting duplicate": len(facts["conflicts"]),
        "novel row": facts["novel"]["rows"],
    }
    return ", ".join(counted(count, noun) for noun, count in found.items() if count)


def _with_interval(figure: Figure) -> str:
    return f"{figure.value} ({figure.interval})" if figure.interval else figure.value


def _score(each: Facts) -> str:
    own, gain = score(each["own"]["estimate"]), each["gain"]
    if gain["estimate"] is None:
        return own
    within = f" (95% interval {span(gain['interval'], points)})" if gain["interval"] else ""
    return f"{own}, a gain of {points(gain['estimate'])}{within}"
