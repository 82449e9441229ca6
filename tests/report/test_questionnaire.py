"""The second tutorial finds what was planted, quotes it rightly, and reports all of it."""

import pytest

from tests.report.browser import CHROMIUM, open_tab
from tests.report.test_browser import cut_off_in_print
from tests.report.test_report import findings, words
from tests.support import ROOT, read_table
from tests.test_docs import run_page

PAGE = ROOT / "docs" / "questionnaire.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return run_page(PAGE, tmp_path_factory.mktemp("questionnaire"))


def test_the_page_quotes_its_results(folder):
    flags = read_table(folder / "check.csv").set_index("item").flag.dropna().to_dict()
    assert flags == {"q6": "underfit", "q9": "dif", "q10": "dependent", "q11": "dependent"}
    q6, [pair] = (
        read_table(folder / "check.csv").iloc[5],
        read_table(folder / "pairs.csv").dropna().itertuples(),
    )
    q9 = read_table(folder / "dif.csv").dropna(subset="flag").iloc[0]
    row = read_table(folder / "final_summary.csv").iloc[0]
    quoted = [
        f"infit is {q6.infit:.2f}",
        f"correlate {pair.correlation:.2f}, where the model expects −{-pair.expected:.2f}",
        f"{q9.points:.2f} points higher, which is {q9.effect:.2f} sd",
        f"χ²({row.df_conditional}) = {row.chisq_conditional:.1f}, p = {row.p:.2f}",
        f"{row.item_fit_mean:z.2f} ({row.item_fit_sd:.2f})",
        f"{row.eigenvalue:.2f}, against {row.eigenvalue_expected:.2f} by chance",
        f"{row.t_test_share:.1%} ({row.t_test_lower:.1%} to {row.t_test_upper:.1%})",
        f"{row.reliability_model:.2f}; {row.separation:.2f}; {row.alpha:.2f}",
        f"{row.targeting:.2f} logit; {row.floor:.1%}; {row.ceiling:.1%}",
    ]
    assert [text for text in quoted if text not in " ".join(PAGE.read_text().split())] == []


def test_the_report_shows_every_check(folder):
    markup = (folder / "review.html").read_text()
    sentences = [
        *("(underfit): q6", "q10 with q11", "testlet", "No second trait", "Cronbach’s α", "χ²(99)"),
        *("q9 is easier where sex is female", "split_by", "Fairness by age No item is flagged"),
        *("Steps and mean measures rise", "Of 800 patterns", "Targeting"),
    ]
    assert [sentence for sentence in sentences if sentence not in findings(markup)] == []
    assert "Not tested" not in markup and "Alignment" not in markup
    step = read_table(folder / "categories.csv").step[1]
    shown = ["Expected and observed scores", "sex: male", "Loadings on", f" −{-step:.2f} ok"]
    assert [text for text in shown if text not in words(markup)] == []


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_report_prints_whole(folder, tmp_path):
    with open_tab(tmp_path) as tab:
        assert cut_off_in_print(tab, folder / "review.html") == [] and tab.complaints == []
