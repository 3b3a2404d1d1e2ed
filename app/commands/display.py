"""What the commands show while they work, and after."""

from collections.abc import Iterator

from fewpair.app.tabular.answers import Run
from fewpair.training.report.contents import Report
from fewpair.training.stats.scores import Scores

_MAX_LISTED, _MAX_NAMED = 20, 5


def score_line(scores: Scores) -> str:
    nll = "" if scores.nll is None else f"NLL {scores.nll:.5g}, "
    covered = "" if scores.coverage90 is None else f", 90% intervals cover {scores.coverage90:.1%}"
    return f"{nll}energy score {scores.energy:.4g}{covered}"


def doubtful_rows(run: Run) -> Iterator[str]:
    if run.unfamiliar:
        yield f"Rows unlike the training data, whose answers are guesses: {run.unfamiliar:,}"
    if run.unseen:
        yield f"Rows with a category that no training pair had: {run.unseen:,}"


def summary(report: Report) -> Iterator[str]:
    rows = report.rows
    yield from filter(None, [report.verdict])
    unpaired = f"{rows.unpaired_x:,} unpaired x, {rows.unpaired_y:,} unpaired y"
    yield f"Rows: {rows.pairs:,} pairs, {unpaired}"
    if report.held_out:
        yield f"Out of fold: {score_line(report.held_out)}"
    for each in report.categories[:_MAX_LISTED]:
        yield f"{each.name}: right for {each.accuracy:.0%} of them, log-loss {each.log_loss:.3g}"
    if gain := report.unpaired_gain:
        yield (
            f"Gain from the unpaired rows: {gain.nll:z.2f} ± {gain.nll_error:.2f} nats a pair, "
            f"{gain.energy:z.1%} of the energy score"
        )
    if found := report.retrieval:
        yield (
            f"The mean finds its own y among {found.candidates:,} for {found.top1:.0%} of the "
            f"held-out pairs, and for {found.pairs_alone:.0%} from the pairs alone"
        )
    if mattering := [each for each in report.importance if each.rise > 2 * each.error]:
        listed = ", ".join(f"{each.column} (+{each.rise:.0%})" for each in mattering[:_MAX_NAMED])
        yield f"The error rises most without: {listed}"
    if report.doubling_gain is not None:
        yield f"Twice the pairs would probably lower the error by {report.doubling_gain:.0%}"
    yield from (f"Note: {note}" for note in report.notes)
    yield from (f"Warning: {warning}" for warning in report.warnings)
