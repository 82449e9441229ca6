"""The manual against the product."""

import re
import shlex
import shutil

import pytest

from rasch_cli.cli.main import COMMANDS
from tests import command_reference
from tests.support import ROOT, SAMPLE, rasch, read_table, shared, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```sh\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Run a page's examples in one shell: the README's from the top, others' among the samples."""
    samples = shutil.copytree(
        SAMPLE, folder / "sample_data", ignore=shutil.ignore_patterns("results")
    )
    if page.name == "pisa.md":
        shutil.copy(shared("data/pisa.parquet"), samples)
    result = shell("\n".join(examples(page)), folder if page.name == "README.md" else samples)
    assert result.code == 0, result.err
    assert "Warning" not in result.err
    return samples


@pytest.mark.parametrize(
    "name",
    [page.name for page in PAGES if examples(page) and page.stem not in ("tutorial", "pisa")],
)
def test_examples_run(name, tmp_path):
    assert run_page(next(page for page in PAGES if page.name == name), tmp_path).is_dir()


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE, tmp_path / "samples"))
    blocks = re.findall(r"^```python\n(.*?)^```", text(ROOT / "docs" / "python.md"), re.M | re.S)
    with pytest.warns(UserWarning, match="language7"):
        exec("\n".join(blocks), {})
    assert read_table("scale1.csv").r.nunique() == 5


def test_the_tutorial_and_each_help_example_run(tmp_path, monkeypatch):
    page = ROOT / "docs" / "tutorial.md"
    monkeypatch.chdir(run_page(page, tmp_path))
    language = read_table("trend.csv").query("dimension == 'language'").iloc[-1]
    assert f"grown by {language.change:.2f} (se {language.change_se:.2f})" in text(page)
    assert read_table("check1.csv").flag.isna().all()

    (tmp_path / "sample_data" / "xsi.csv").write_text(
        ",xsi\n" + "".join(f"motor{i}_Cat{k},{k - i}\n" for i in (1, 2) for k in (1, 2, 3))
    )
    assert rasch("fit-pairwise", "wave2.csv", "--items", "items.csv", "-o", "fit2.csv").code == 0
    for name in COMMANDS:
        [example] = re.findall(r"^ +(rasch .*)", command_reference.help_text(name), re.MULTILINE)
        result = shell(example) if "|" in example else rasch(*shlex.split(example)[1:])
        assert result.code == 0, (example, result.err)


def test_the_pisa_page_quotes_its_results(tmp_path):
    page = ROOT / "docs" / "pisa.md"
    folder = run_page(page, tmp_path)
    countries = read_table(folder / "countries.csv").sort_values("mean")
    for row in countries.iloc[[0, 1, 2, -3, -2, -1]].itertuples():
        assert f"| {row.country} | {row.n} | {row.mean:.2f} | {row.se:.2f} |" in text(page)
    dif = read_table(folder / "dif.csv")
    assert f"Of {len(dif)} item–country pairs, {dif.flag.count()} are flagged" in text(page)
    for row in dif.loc[dif.dif.abs().nlargest(4).index].itertuples():
        assert f"| {row.item} | {row.group} | {row.dif:.2f} | {row.se:.2f} |" in text(page)


def test_the_reference_is_current():
    assert text(command_reference.PAGE).split() == command_reference.page().split(), "run make docs"


def test_every_command_module_is_listed_and_has_an_example_in_the_manual():
    modules = list((ROOT / "rasch_cli" / "cli" / "commands").glob("[a-z]*.py"))
    assert len(modules) == len(COMMANDS)
    shown = set(re.findall(r"rasch ([a-z-]+)", "".join(sum(map(examples, PAGES), []))))
    assert shown == set(COMMANDS)


def test_every_column_of_the_parameter_table_is_documented():
    table = rasch("fit-pairwise", SAMPLE / "wave1.csv", "--items", SAMPLE / "items.csv")
    columns = [name for name in table.then("thresholds").table if name != "cov_3"]
    assert [name for name in columns if f"`{name}`" not in text(ROOT / "docs" / "tables.md")] == []


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for path, fragment in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if fragment:
                headings = re.findall(r"^#+ (.*)", text(target).lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert fragment in slugs, (page.name, fragment)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text(PAGES[0])] == []
