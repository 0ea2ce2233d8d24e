"""The report in a few lines of plain text."""

from collections.abc import Iterator

from fewlabel.core.progress import printable
from fewlabel.core.wording import counted
from fewlabel.report.advice import next_steps
from fewlabel.report.facts import Facts, generates
from fewlabel.report.verdict import Figure, verdict_of
from fewlabel.report.wording import one_line, percent, points, score, span


def summary(facts: Facts) -> str:
    verdict, rows = verdict_of(facts), facts["input"]
    step = next_steps(facts, verdict)[0]
    figures = [verdict.accuracy, verdict.gain] if facts["baseline"] else [verdict.accuracy]
    what = (
        facts["encoders"][0]
        if generates(facts)
        else counted(len(facts["classes"]), "class", "classes")
    )
    sizes = f"{rows['labeled']:,} labeled and {counted(rows['unlabeled'], 'unlabeled row')}"
    entries = [
        *((figure.title, _with_interval(figure)) for figure in figures),
        *((each["name"], _score(each)) for each in facts.get("scores", [])[1:]),
        ("Based on", verdict.evidence),
        *_robustness(facts.get("robustness", {})),
        ("Model", f"{facts['baseline' if verdict.uses_baseline else 'method']}; {what}, {sizes}"),
        ("To check", "" if generates(facts) else _to_check(facts)),
    ]
    lines = [
        f"{verdict.headline}." + f" {verdict.meaning}" * verdict.uses_baseline,
        *(f"  {title + ':':<23}{text}" for title, text in entries if text),
        *(f"  Note: {one_line(note, 400)}" for note in facts["verdict"]["notes"] + facts["notes"]),
        f"Next: {step.action}" + (f": {step.command}" if step.command else "."),
    ]
    return printable("\n".join(lines))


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
