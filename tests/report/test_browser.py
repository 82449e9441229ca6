"""The report as Chromium shows it."""

import pytest

from tests.report.browser import CHROMIUM, open_tab
from tests.report.figures import LONG, drift_table, parameters, trend_table
from tests.support import rasch

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
NAMES = ["<script>", "$x_1$", "<img src=a.png>", "</svg>&amp;", "读写 язык"]
TITLE = "</title><script>x</script> {{ 1 }}"
# The width of A4 between the report's margins, in CSS pixels.
PAPER = 680


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with open_tab(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    names = dict(zip([f"q0_{i}" for i in range(6)], [*NAMES, LONG.replace(" ", "_")]))
    names |= {"d0": "approaches_to_learning", "q1_0": "WORKS_WITH_OTHERS_UNASKED"}
    statistics = dict.fromkeys(["n", "infit", "outfit", "fit_residual", "item_rest"], 2000)
    statistics |= {"disordered": True, "flag": "underfit"}
    tables = {
        "scale": parameters(2, 6, 2),
        "drift": drift_table(2, 6),
        "check": drift_table(2, 6)[["dimension", "item"]].assign(**statistics),
        "trend": trend_table(2, 2, 2, "<b>{}"),
    }
    for name, table in tables.items():
        table.replace(names).to_csv(folder / f"{name}.csv", index=False)
    paths = [folder / f"{name}.csv" for name in tables]
    assert rasch("report", *paths, "--title", TITLE, "-o", folder / "report.html").code == 0
    return folder / "report.html"


def texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.textContent)")


def test_it_loads_with_no_error_and_no_other_request(tab, report):
    tab.load(report)
    assert tab.complaints == []
    assert tab.requests == [report.as_uri()]
    assert texts(tab, "script, img, iframe, object") == []


def test_the_tab_would_notice_both(tab, tmp_path):
    (tmp_path / "bad.html").write_text("<!DOCTYPE html><img src=absent.png><script>oops</script>")
    tab.load(tmp_path / "bad.html")
    assert (tmp_path / "absent.png").as_uri() in tab.requests and tab.complaints


def test_names_show_as_typed(tab, report):
    tab.load(report)
    assert texts(tab, "h1") == [tab.evaluate("document.title")] == [TITLE]
    assert set(NAMES) <= set(texts(tab, "td")) & set(texts(tab, "svg text"))
    assert ", ".join(NAMES) in tab.evaluate("document.getElementById('findings').innerText")


def cut_off_in_print(tab, report):
    size = {"width": PAPER, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
    tab.call("Emulation.setDeviceMetricsOverride", **size)
    tab.call("Emulation.setEmulatedMedia", media="print")
    tab.load(report)
    return tab.evaluate("""
        [...document.querySelectorAll('svg text, table, pre')].filter(element => {
            const box = element.getBoundingClientRect();
            const frame = (element.closest('svg') || document.body).getBoundingClientRect();
            return box.left < frame.left - 1 || box.right > frame.right + 1;
        }).map(element => element.textContent)""")


def test_nothing_is_cut_off_in_print(tab, report):
    assert cut_off_in_print(tab, report) == []
