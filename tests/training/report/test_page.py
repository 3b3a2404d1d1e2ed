"""The HTML report: complete, self-contained, and safe with any column name."""

import base64
import hashlib
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from fewpair.training.data.options import Options
from fewpair.training.data.rows import read_data
from fewpair.training.data.selection import from_tables
from fewpair.training.fit import fit
from fewpair.training.report import plots
from fewpair.training.report.page import render
from fewpair.training.tables import table_from

HOSTILE = "y\"'><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}"


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.html, self.tags, self.text = html, [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def charts(self, label: str) -> int:
        return sum(tag == "svg" and each["aria-label"] == label for tag, each in self.tags)


def fitted(columns, **options):
    chosen = Options(**{"preset": "quick", "steps": 30} | options)
    selection = from_tables([table_from(columns, name="<b>table")], ["x*"], ["y*"])
    return fit(read_data(selection, chosen), chosen)


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1300)
    y = np.c_[x + rng.normal(size=1300), rng.poisson(np.exp(x)), np.full(1300, 7.0)]
    x[1100:], y[60:1100], y[0, 0] = np.nan, np.nan, 1e9
    return fitted({"x": x, HOSTILE: y[:, 0], "y 数": y[:, 1], "y_constant": y[:, 2]})


@pytest.fixture(scope="module")
def page(awkward):
    return Page(render(awkward))


def test_it_shows_the_reports_figures_and_every_chart(awkward, page):
    report = awkward.report
    assert re.search(rf"Pairs\s+60\s+Unpaired x\s+{report.rows.unpaired_x:,}", page.text)
    assert f"{report.held_out.nll:.3f}" in page.text
    assert f"{report.held_out.coverage90:.1%}" in page.text
    assert f"by {abs(report.unpaired_gain.nll):.2f} nats" in page.text
    assert all(warning in page.text for warning in report.warnings)
    assert page.charts("Predicted against observed") == 3
    assert page.charts("Fitted marginal against the data") == 3
    assert page.charts("Learning curve") >= 1
    drawn = "".join(each["d"] for tag, each in page.tags if tag == "path")
    assert re.fullmatch(r"[MHVhv\d. ]+", drawn)


def test_names_stay_text_and_nothing_is_fetched(page):
    assert HOSTILE in page.text
    assert "y 数" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "img", "link", "a", "iframe"}
    names = {name for _, attributes in page.tags for name in attributes}
    assert not [name for name in names if name.startswith("on") or name in ("src", "href", "style")]


def test_the_policy_allows_only_the_pages_own_style(page):
    (policy,) = [each["content"] for _, each in page.tags if "http-equiv" in each]
    (style,) = re.findall("<style>(.*?)</style>", page.html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")


@pytest.mark.parametrize("options", [{}, {"preset": "published"}])
def test_five_pairs_and_nothing_else_get_a_page(options):
    page = Page(render(fitted({"x": [1, 2, 3, 4, 5], "y": [1.1, 1.9, 3.2, 3.9, 5.3]}, **options)))
    assert "No unpaired x or y rows" in page.text
    assert "What the unpaired rows gained" not in page.text
    assert page.charts("Fitted marginal against the data") == 1


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3e-9, 2e-9), (1e8, 1e8 + 2), (-1e90, 1e90)])
def test_ticks_are_labelled_with_the_value_at_their_place(low, high):
    ticks = plots.Axis("", low, high, 0, 1000).ticks
    assert ticks
    for place, label in ticks:
        assert (float(label) - low) / (high - low) * 1000 == pytest.approx(place, abs=0.1)


@pytest.mark.parametrize("step", [1.0, 0.01])
def test_evenly_spread_rounded_values_give_a_flat_histogram(step):
    values = np.tile(np.arange(50), 20) * step
    outline = dict(plots.marginal(values, values).paths)["data"]
    heights = np.array(outline[1:].split(), float)[1::2]
    assert len(set(heights[heights < plots.BOTTOM])) == 1
