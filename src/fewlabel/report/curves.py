"""The line charts of a report: precision and recall, training, and attacks and noise."""

from fewlabel.report.facts import Facts
from fewlabel.report.lines import Chart, Series


def of_precision_recall(curve: Facts) -> list[Chart]:
    """The curve, with the model's operating point and what random guesses would give."""
    lines = [Series("Each threshold", curve["recall"], curve["precision"], has_dots=False)]
    if (point := curve["operating_point"])["precision"] is not None:
        lines.append(Series("This model", [point["recall"]], [point["precision"]]))
    if share := curve["share"]:
        lines.append(Series("Random guesses", [0, 1], [share] * 2, is_reference=True, color=-1))
    return [
        Chart(
            "Precision", "Recall", lines, "{:.0%}".format, width=560, limits=(0, 1), x_limits=(0, 1)
        )
    ]


def of_training(trainings: list[Facts]) -> list[Chart]:
    """The loss and the mask rate at each step, for each network that was trained."""

    def lines(key: str) -> list[Series]:
        numbered = ((number, each) for number, each in enumerate(trainings) if each[key])
        return [Series(each["name"], each["steps"], each[key], color=n) for n, each in numbered]

    charts = [
        Chart("Loss", "Step", lines("loss"), write_y="{:g}".format),
        Chart("Mask rate", "Step", lines("mask_rate"), limits=(0, 1)),
    ]
    return [chart for chart in charts if chart.series]


def of_attacks(names: list[str], attacks: Facts) -> list[Chart]:
    """The accuracy of each of the named models by the radius of an attack."""
    is_pixels = attacks["space"] == "pixels"
    across = "Radius, in levels of 255" if is_pixels else "Radius, in standard deviations"
    radii = [radius * (255 if is_pixels else 1) for radius in attacks["radii"]]
    return [
        _accuracy(f"Accuracy under {kind.upper()}", across, names, radii, attacks[kind])
        for kind in ("fgsm", "pgd")
    ]


def of_text(names: list[str], text: Facts) -> list[Chart]:
    """The accuracy of each of the named models by the share of damaged words."""
    shares = [100 * share for share in text["shares"]]
    return [
        _accuracy("Accuracy with typos", "Words with a typo, in %", names, shares, text["typos"]),
        _accuracy("Accuracy with words dropped", "Words, in %", names, shares, text["dropped"]),
    ]


def _accuracy(title: str, across: str, names: list[str], x: list[float], ys: list) -> Chart:
    lines = [Series(name, x, y) for name, y in zip(names, ys, strict=True)]
    return Chart(title, across, lines, write_x="{:.3g}".format, limits=(0, 1))
