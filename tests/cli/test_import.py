"""`rasch import`: TAM, mirt and Winsteps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import DATA, assert_close, dataset, rasch, reference, shared

pytestmark = pytest.mark.usefixtures("here")
FILES = {"tam_pcm": "tam", "tam_pcm2": "tam", "mirt": "mirt", "mirt_irt": "mirt"}


def imported(program, text, *options, **files):
    for name, content in files.items():
        Path(name).write_text(content)
        options += (f"--{name}", name)
    return rasch("import", "--from", program, *options, stdin=text)


def steps(result):
    return {item: rows.xi.round(9).tolist() for item, rows in result.table.groupby("item")}


@pytest.mark.parametrize("name", FILES)
def test_real_files_give_the_pooled_marginal_steps(name):
    path = shared(f"imports/students_{name}.csv")
    table = rasch("import", path, "--from", FILES[name], *dataset("students")[1:]).table
    expected = reference("students_marginal").assign(xi=lambda t: t.xi_pooled)
    assert len(table) == len(expected)
    assert_close(table, expected, {"xi": 1e-3})


@pytest.mark.parametrize("slopes", [(1, 1, 1), (1, 0.5, 2.5)])
def test_a_calibration_made_elsewhere_aligns_however_it_was_expressed(slopes):
    fit = reference("mixed_marginal")
    a = fit.dimension.map(dict(zip(fit.dimension.unique(), slopes)))
    wide = fit.assign(b=fit.xi / a).pivot(index="item", columns="step", values="b").add_prefix("b")
    wide["a"] = a.groupby(fit.item).first()
    pooled = pd.DataFrame({"": fit.item + "_Cat" + fit.step.astype(str), "xsi": fit.xi_pooled})
    assert rasch("import", "--from", "tam", "-o", "pooled.csv", stdin=pooled).code == 0
    table = imported("mirt", wide.to_csv(), "--items", DATA / "mixed_items.csv")
    table.then("align").refused(3, "--responses")
    options = "--pooled", "pooled.csv", "--responses", DATA / "mixed.csv", "--constants", "c.csv"
    assert table.then("align", *options).code == 0
    expected = reference("mixed_marginal_alignment").query("method != 'dda-xi'")
    tolerances = {"r": 1e-3, "s": 1e-3, "kendall": 2e-3}
    assert_close(pd.read_csv("c.csv"), expected, tolerances, on=["method", "dimension"])


def test_tam_forms_agree_whatever_else_the_file_holds():
    expected = {"a_1": [-1, 0.5, 2], "b": [0.25]}
    pcm = '"","N","se.xsi","xsi"\na_1_Cat3,9,.3,2\nb,9,.4,.25\na_1_Cat1,9,.1,-1\na_1_Cat2,9,.2,.5'
    pcm2 = ",parameter,xsi\n1,a_1,0.5\n2,b,0.25\n3,a_1_step1,-1.5\n4,a_1_step2,0"
    item = (
        ",item,N,M,xsi.item,AXsi_.Cat1,AXsi_.Cat2,AXsi_.Cat3,B.Cat1.Dim1,B.Cat2.Dim1,B.Cat3.Dim1\n"
        "a_1,a_1,9,1.2,0.5,-1,-0.5,1.5,1,2,3\nb,b,9,0.4,0.25,0.25,NA,NA,1,0,0"
    )
    assert [steps(imported("tam", text)) for text in (pcm, pcm2, item)] == [expected] * 3
    assert imported("tam", pcm).table.xi_se.tolist() == [0.1, 0.2, 0.3, 0.4]


MIRT = """,a1,a2,ak0,ak1,ak2,d0,d1,d2,d,g,u
p,2,0,0,1,2,0,1,-2,NA,NA,NA
q,0,0.5,0,1,2,0,0.5,0.5,NA,NA,NA
r,2,0,NA,NA,NA,NA,NA,NA,-3,0,1
"""


def test_mirt_slopes_give_dimensions_and_alpha():
    result = imported("mirt", MIRT)
    assert steps(result) == {"p": [-0.5, 1.5], "q": [-1, 0], "r": [1.5]}
    first = result.table.drop_duplicates("item").set_index("item")
    assert first.dimension.to_dict() == {"p": "F1", "r": "F1", "q": "F2"}
    assert first.alpha.to_dict() == {"p": 2, "r": 2, "q": 0.5}
    assert (first.alpha * first.r == 1).all()


def test_the_codebook_gives_spelling_dimensions_and_codes():
    codebook = "item,dimension,min,max,reverse,missing\nQ,y,1,3,yes,9\nP,x,1,,,\nz,x,,,,"
    result = imported("mirt", MIRT, items=codebook)
    first = result.table.drop_duplicates("item").fillna({"missing": ""})
    assert first[["dimension", "item", "codes", "missing"]].values.tolist() == [
        ["y", "Q", "3|2|1", "9"],
        ["x", "P", "1|2|3", ""],
    ]
    assert "left out: z" in result.err and "left out: r" in result.err


@pytest.mark.parametrize(
    ("program", "text", "words"),
    [
        ("mirt", ",a,b1,b2\np,1,0,1\nq,1.3,0,1", ["slopes differ", "q 1.3"]),
        ("mirt", ",a1,a2,d\np,1,1,0\nq,1,0,0", ["exactly one dimension", "line 2, p"]),
        ("mirt", ",a,b\np,-1,0", ["positive slope"]),
        ("mirt", ",a1,d1,d2\np,1,1,-1", ["graded"]),
        ("mirt", ",a1,d,g,u\np,1,1,0.2,1", ["g is not 0"]),
        ("mirt", ",a1,ak0,ak1,ak2,d0,d1,d2\np,1,0,1.4,2,0,1,1", ["nominal"]),
        ("mirt", ",a,b1,b2,b3\np,1,0,NA,1", ["blank", "p"]),
        ("mirt", ",a,b1,b3\np,1,0,1", ["no column b2"]),
        ("mirt", ",a,b\np,1,0\nP,1,1", ["twice"]),
        ("mirt", "a,b\n1,0", ["row names"]),
        ("mirt", ",xsi,se.xsi\np,0,1", ["a1", "coef"]),
        ("tam", ",a,b\np,1,0", ["xsi"]),
        ("tam", ",xsi\np_Cat1,0\np_Cat3,1", ["missing", "p_Cat3"]),
        ("tam", ",xsi\np_step1,0", ["missing", "p_step1"]),
        ("tam", ",xsi\np,0\nq,1\nCat1,-1", ["shared", "mod$item"]),
        ("tam", ",xsi\np_Cat1,0\np_Cat2,99", ["nobody chose", "p"]),
        ("tam", "item,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1\np,0,1,1,3", ["scored"]),
    ],
)
def test_other_models_and_broken_tables_are_refused(program, text, words):
    imported(program, text).refused(3, *words)


@pytest.mark.parametrize(
    ("codebook", "words"),
    [
        ("item,dimension\np,x\nq,x", ["different dimensions", "q on F2"]),
        ("item,min,max\np,1,4", ["p has 2 steps", "1|2|3|4"]),
        ("item\nz", ["none of the codebook's items"]),
    ],
)
def test_a_codebook_that_contradicts_the_file_is_refused(codebook, words):
    imported("mirt", MIRT, items=codebook).refused(3, *words)


# Entry, measure, status, grouping and label; then each grouping's thresholds under one item.
ITEMS = [
    (1, 0.5, 1, "A", "Reads, aloud"),
    (2, -1.25, 2, "A", "Counts"),
    (3, 5.1, 0, "A", "Extreme"),
    (4, 0.75, 1, "0", "Own"),
    (5, 0.0, -3, "0", "Deleted"),
]
THRESHOLDS = [(1, 1, 0), (1, 2, -0.8), (1, 3, 0.8), (4, 0, 0), (4, 2, -0.3), (4, 3, 0.3)]
EXPECTED = {"Reads, aloud": [-0.3, 1.3], "Counts": [-2.05, -0.45], "Own": [0.45, 1.05]}


def ifile(delimiter=None, umean=0, uscale=1):
    """The manual's layout: A1, I5, F8.2, I3, F8.1, F9.1, F7.2, and the label last."""
    heading = ";ENTRY MEASURE ST   COUNT    SCORE MODLSE G M R NAME"
    lines = ["; ITEM  A study, 2 groups", delimiter.join(heading.split()) if delimiter else heading]
    for entry, logit, status, group, name in ITEMS:
        fields = [f"{' ' if status > 0 else ';'}{entry:5}", f"{umean + uscale * logit:8.2f}"]
        fields += [f"{status:3}", "    75.0", "    109.0", "    .19", f" {group}", " R", " ."]
        lines.append((delimiter or "").join([*fields, f'"{name}"' if delimiter else f" {name}"]))
    return "\r\n".join(lines)


def sfile(delimiter=None, uscale=1):
    rows = [
        (delimiter or "").join([f"{i:6}", f"{k:3}", f"{uscale * t:7.2f}"]) for i, k, t in THRESHOLDS
    ]
    return "\n".join(["THRESHOLDS FOR 2 GROUPS", "; ITEM CATEGORY", *(f"{r} ; .01" for r in rows)])


ISFILE = """; ITEM STRUCTURE FILE
;ENTRY STAT  MAX  CAT BOT+.25  CAT STRU MEASURE  AT CAT  CAT STRU MEASURE TOP-.25
     1    1    2    1   -1.53    2    1    -.30     .50    3    2    1.30    2.53
     2    2    2    1   -3.28    2    1   -2.05   -1.25    3    2    -.45     .78
     4    1    2    0    -.95    2    1     .45     .75    3    2    1.05    2.45
;    5   -3    0    0     .00    0    0     .00     .00    0    0     .00     .00
"""


@pytest.mark.parametrize("delimiter", [None, ",", "\t"])
@pytest.mark.parametrize("by_item", [False, True])
def test_winsteps_groupings_statuses_and_categories(delimiter, by_item):
    structure = ISFILE if by_item else sfile(delimiter)
    if by_item and delimiter:
        rows = ISFILE.replace("AT CAT", "AT_CAT").replace(";    5", ";5").splitlines()
        structure = "\n".join(delimiter.join(row.split()) for row in rows)
    result = imported("winsteps", ifile(delimiter), structure=structure)
    assert steps(result) == EXPECTED
    first = result.table.drop_duplicates("item")
    assert first.codes.tolist() == ["1|2|3", "1|2|3", "0|2|3"]
    assert first.status.tolist() == ["ok", "anchored", "ok"]
    assert "Extreme (0), Deleted (-3)" in result.err


def test_winsteps_one_rating_scale_or_none():
    result = imported("winsteps", ifile(), structure=" 0  .00\n 1 -.86\n 2  .86")
    assert steps(result)["Own"] == [-0.11, 1.61]
    right_or_wrong = ifile().replace("109.0", " 39.0")
    assert steps(imported("winsteps", right_or_wrong, "--dichotomous"))["Counts"] == [-1.25]
    imported("winsteps", ifile()).refused(2, "--structure", "--dichotomous")
    imported("tam", ",xsi\np,0", "--umean", 0).refused(2, "--umean")


def test_winsteps_user_scale_is_kept_and_never_taken_for_logits():
    items, structure = ifile(umean=50, uscale=10), sfile(uscale=10)
    imported("winsteps", items, structure=structure).refused(3, "--umean", "--uscale")
    scaled = imported("winsteps", items, "--umean", 50, "--uscale", 10, structure=structure)
    plain = imported("winsteps", ifile(), structure=sfile()).then("thresholds").table
    table = scaled.then("thresholds").table
    np.testing.assert_allclose(table.thurstone, 50 + 10 * plain.thurstone)
    assert table[["alpha", "r", "s"]].drop_duplicates().values.tolist() == [[0.1, 10, 50]]


@pytest.mark.parametrize(
    ("items", "structure", "words"),
    [
        (ifile(), "1 1 0\n1 2 -.8\n1 3 .8", ["no thresholds", "Own"]),
        (ifile(), "1 -.8\n2 .8", ["bottom category"]),
        (ifile(), "0 0\n1 -1\n2 41\n3 -40", ["nobody chose"]),
        (ifile(), "0 0\n1 1 0", ["line 2"]),
        (ifile(), ifile(), ["MAX"]),
        (ifile(), ISFILE.replace("1.30", "1.90"), ["line 3", "do not average"]),
        (ISFILE, sfile(), ["NAME"]),
        (sfile(), sfile(), ["HLINES"]),
        (ifile().replace("    0.50", "********"), sfile(), ["line 3", "CSV=Yes"]),
        (ifile().replace("    0.50", "     0.50"), sfile(), ["line 3", "headings"]),
        (ifile().replace(" R ", " S "), sfile(), ["success"]),
    ],
    ids=range(11),
)
def test_winsteps_files_that_would_be_misread_are_refused(items, structure, words):
    imported("winsteps", items, structure=structure).refused(3, *words)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("mirt", MIRT),
        ("tam", ",xsi\np,1\np_step1,2\nq_Cat1,3"),
        ("winsteps", ifile().replace("109", " 39")),
    ],
    ids=["mirt", "tam", "winsteps"],
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 400), st.integers(0, 20), st.text(' ,;"\n-.019e\0x', max_size=5))
def test_a_damaged_file_gives_finite_steps_or_a_refusal(program, text, start, length, patch):
    start %= len(text)
    options = ["--dichotomous"] if program == "winsteps" else []
    result = imported(program, text[:start] + patch + text[start + length :], *options)
    assert result.code == 3 or np.isfinite(result.table.xi).all()
