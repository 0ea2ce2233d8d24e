"""Each kind of study's tables, charts and finding."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.report.lines import Chart, Series
from fewlabel.report.wording import joined, percent, points, span, whole_percent
from fewlabel.studies import validation
from fewlabel.studies.entrants import Entrant
from fewlabel.studies.scores import Gain, Scores, labels_needed

_WIDTH = 760
_SURE = 0.95
_PAIRED = "Gain in points over the method's baseline, with its paired 95% interval"


@dataclass(frozen=True)
class Table:
    """A table of text cells, to write as HTML, Markdown or LaTeX."""

    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Summary:
    """What a study shows: a one-sentence finding, charts and tables."""

    finding: str
    charts: list[Chart]
    tables: list[Table]


@dataclass(frozen=True)
class Findings:
    """Summarizes a study's scores, with one method for each kind of study."""

    scores: Scores
    entrants: list[Entrant]  # of which some fit succeeded

    def compare(self, ceilings: list[Entrant]) -> Summary:
        scores, (x,) = self.scores, self._values
        ranked = sorted(self.entrants, key=self._rank)
        series = [replace(self._line(e.name), x=[at]) for at, e in enumerate(ranked, 1)]
        rows = [
            [e.name, self._error(e.name, x), e.baseline or "", self._gain(e, x)] for e in ranked
        ]
        for each in ceilings:
            for at, error in scores.curve(each.name).items():
                series.append(Series(each.name, [0.5, len(ranked) + 0.5], [error] * 2, (), True))
                rows.append([each.name, self._error(each.name, at), "", ""])
        best = ranked[0]
        finding = f"With {x:,.0f} labels, {best.name} has the lowest error, {self._mean(best, x)}"
        runner_up = next((each for each in ranked[1:] if each.needs_pool != best.needs_pool), None)
        if runner_up and (lead := scores.gain(best.name, x, runner_up.name)):
            which = "uses no unlabeled rows" if best.needs_pool else "learns from unlabeled rows"
            finding += (
                f"; its lead over {runner_up.name}, the best method that {which}, is {_said(lead)}"
            )
        title = f"Test error with {x:,.0f} labels"
        header = ["Method", "Test error in %", "Baseline", "Gain in points (95% interval)"]
        chart = Chart(title, "Methods, from best to worst", series, lambda _: "", width=_WIDTH)
        return Summary(f"{finding}.", [chart], [Table(title, header, rows)])

    def labels(self) -> Summary:
        summary = self._curves("Labels", "{:,.0f}".format, is_log=True)
        rows = [[e.name, *(self._worth(e, x) for x in self._values)] for e in self._semi_supervised]
        if not rows:
            return summary
        best = min(self._semi_supervised, key=self._rank)
        x = min(self.scores.curve(best.name))
        finding = (
            f"With {x:,.0f} labels, {best.name} has an error of {self._mean(best, x)}, for which "
            f"{best.baseline} needs {self._worth(best, x)} labels; its gain there is "
            f"{_said(self._lead(best, x))}."
        )
        worth = Table(
            "Labels that the baseline needs for the same error", summary.tables[0].header, rows
        )
        return Summary(finding, summary.charts, [*summary.tables, worth])

    def unlabeled(self) -> Summary:
        summary = self._curves("Unlabeled rows", "{:,.0f}".format, is_log=True, flat=True)
        if not self._semi_supervised:
            return summary
        best = min(self._semi_supervised, key=lambda e: [*self.scores.curve(e.name).values()][-1])
        curve = self.scores.curve(best.name)
        first, last = min(curve), max(curve)
        enough = next(x for x, error in curve.items() if error <= curve[last] + 0.01)
        ending = f"{enough:,.0f} rows come within a point of that"
        finding = (
            f"The error of {best.name} goes from {self._mean(best, first)} with {first:,.0f} "
            f"unlabeled rows to {self._mean(best, last)} with {last:,.0f}, where its gain is "
            f"{_said(self._lead(best, last))}; {ending if enough < last else 'fewer rows do worse'}"
        )
        return replace(summary, finding=f"{finding}.")

    def mismatch(self) -> Summary:
        summary = self._curves("Share of the pool from other classes", whole_percent, flat=True)
        behind: list[str] = []
        surely: list[str] = []
        never: list[str] = []
        for each in self._semi_supervised:
            leads = {x: lead for x in self._values if (lead := self._lead(each, x))}
            when = {x: f"at {whole_percent(x)}" if x else "even with none" for x in leads}
            lost = [f"{each.name} {when[x]}" for x in leads if leads[x].mean < 0]
            surely += [f"{each.name} {when[x]}" for x in leads if leads[x].sign < 0][:1]
            behind += lost[:1]
            if not lost:
                never.append(each.name)
        if not behind:
            finding = "No method falls behind its baseline, even in a pool of other classes alone."
            return replace(summary, finding=finding) if never else summary
        finding = (
            f"As other classes fill the pool, these fall behind their baseline: {joined(behind)} "
            f"(beyond chance, {joined(surely) if surely else 'none'})"
            + (f", but never {joined(never)}" if never else "")
        )
        return replace(summary, finding=f"{finding}.")

    def validation(self, right: dict[int, dict[str, np.ndarray]], sizes: list[int]) -> Summary:
        """`right` has, by seed and method, which validation rows it got right."""
        names, (x,) = [each.name for each in self.entrants], self._values
        seeds = [seed for seed, found in right.items() if len(found) == len(names)]
        if len(names) < 2 or not seeds:
            return self._curves("Labels", "{:,.0f}".format)
        tested = [np.array([self.scores.right[n][x][seed].mean() for n in names]) for seed in seeds]
        rows = [np.array([right[seed][name] for name in names]) for seed in seeds]
        found = [validation.at_size(rows, tested, size) for size in sizes]
        means = np.transpose([each.means for each in found])  # shape (methods, sizes)
        spreads = np.transpose([each.spreads for each in found])
        bands = np.stack([means - spreads, means + spreads], axis=2).clip(0, 1).tolist()
        series = [Series(n, sizes, means[at].tolist(), bands[at]) for at, n in enumerate(names)]
        margins = [100 * validation.hoeffding_margin(size) for size in sizes]
        flips = ["" if each.flips is None else whole_percent(each.flips) for each in found]
        cells = [
            ["Disjoint sets", *(f"{each.sets:,}" for each in found)],
            ["Spread of the error, in points", *(f"{100 * s:.1f}" for s in spreads.mean(axis=0))],
            ["Hoeffding's bound, in points", *(f"{margin:.1f}" for margin in margins)],
            ["Two methods' ranking flips", *flips],
            ["The best method is picked", *(whole_percent(each.picks) for each in found)],
        ]
        header = ["Rows", *(f"{size:,}" for size in sizes)]
        ranking = Table("By size of the validation set", header, cells)
        sure = next((each for each in found if each.picks >= _SURE), None)
        gap = float(np.mean([np.diff(np.sort(accuracies))[-1] for accuracies in tested]))
        finding = (
            f"With {x:,.0f} labels, {found[0].size:,} validation rows pick the best method "
            f"{whole_percent(found[0].picks)} of the time, and "
            + (f"{sure.size:,} are enough" if sure else f"even {sizes[-1]:,} are too few")
            + f" to pick it {whole_percent(_SURE)} of the time"
        )
        if gap:
            bound = validation.hoeffding_size(gap / 2)
            finding += (
                f"; for its lead of {100 * gap:.1f} points, Hoeffding's bound asks for {bound:,}"
            )
        title = "Validation error, with its standard deviation over disjoint sets"
        chart = Chart(title, "Rows in a validation set", series, is_log=True, width=_WIDTH)
        return Summary(f"{finding}.", [chart], [ranking, *self.compare([]).tables])

    def _curves(
        self, across: str, write: Callable[[float], str], is_log: bool = False, flat: bool = False
    ) -> Summary:
        """If `flat`, a method that uses no pool is the same fit at every value."""
        series = [
            replace(self._line(each.name), is_reference=flat and not each.needs_pool)
            for each in self.entrants
        ]
        xs, header = self._values, [across, *map(write, self._values)]
        errors = [[each.name, *(self._error(each.name, x) for x in xs)] for each in self.entrants]
        gains = [[e.name, *(self._gain(e, x) for x in xs)] for e in self.entrants if e.baseline]
        tables = [Table("Test error in %", header, errors), Table(_PAIRED, header, gains)]
        best = min(self.entrants, key=self._rank)
        return Summary(
            f"On average, {best.name} has the lowest error, {percent(self._average(best))}.",
            [Chart("Test error", across, series, write, is_log=is_log, width=_WIDTH)],
            [table for table in tables if table.rows],
        )

    @property
    def _values(self) -> list[float]:
        return sorted({x for each in self.entrants for x in self.scores.right[each.name]})

    @property
    def _semi_supervised(self) -> list[Entrant]:
        return [e for e in self.entrants if e.needs_pool and e.baseline in self.scores.right]

    def _line(self, name: str) -> Series:
        curve = self.scores.curve(name)
        errors = (self.scores.errors(name, x) for x in curve)
        return Series(name, [*curve], [*curve.values()], [(e.min(), e.max()) for e in errors])

    def _rank(self, entrant: Entrant) -> tuple[int, float]:
        """A method must not win by failing on the hard draws."""
        return -sum(map(len, self.scores.right[entrant.name].values())), self._average(entrant)

    def _average(self, entrant: Entrant) -> float:
        return float(np.mean([*self.scores.curve(entrant.name).values()]))

    def _mean(self, entrant: Entrant, x: float) -> str:
        return percent(self.scores.curve(entrant.name)[x])

    def _error(self, name: str, x: float) -> str:
        if len(errors := 100 * self.scores.errors(name, x)) == 0:
            return "failed"
        return f"{errors.mean():.1f}" + (f" ± {errors.std(ddof=1):.1f}" if len(errors) > 1 else "")

    def _lead(self, entrant: Entrant, x: float) -> Gain | None:
        return self.scores.gain(entrant.name, x, entrant.baseline or "")

    def _gain(self, entrant: Entrant, x: float) -> str:
        lead = self._lead(entrant, x)
        return f"{points(lead.mean)} ({span((lead.low, lead.high), points)})" if lead else ""

    def _worth(self, entrant: Entrant, x: float) -> str:
        own, theirs = self.scores.curve(entrant.name), self.scores.curve(entrant.baseline or "")
        if x not in own:
            return ""
        if (needed := labels_needed(theirs, own[x])) is None:
            return f"over {max(theirs):,.0f}"
        return f"{needed:,.0f} or fewer" if needed == min(theirs) else f"about {needed:,.0f}"


def _said(lead: Gain | None) -> str:
    if lead is None:
        return "unknown"
    within = f"95% interval {span((lead.low, lead.high), points)}"
    return f"{points(lead.mean)} points ({within}{'' if lead.sign else ', so it may be chance'})"
