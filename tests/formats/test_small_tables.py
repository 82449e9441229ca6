"""Codebooks, parameter tables, anchors, constants and latent tables, re-saved and broken."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest

from tests.formats.files import CLEAN, ITEMS, clean_fit, clean_frame, fit, same_steps
from tests.support import assert_close, rasch, read_table

pytestmark = pytest.mark.usefixtures("here")


def words(name):
    return name.replace("_", " ").title()


FORMS = {
    "semicolons": lambda t: t.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "tabs": lambda t: "\ufeff" + t.to_csv(index=False, sep="\t", lineterminator="\r"),
    "from R": lambda t: t.rename(columns=lambda n: n.replace("_", ".")).to_csv(na_rep="NA"),
    "header in words": lambda t: t.rename(columns=words).to_csv(index=False),
    "title and empty rows": lambda t: "Spring\n\n" + t.to_csv(index=False).replace("\n", "\n,\n"),
    "columns turned": lambda t: t.iloc[:, ::-1].to_csv(index=False),
    "case and spaces": lambda t: t.map(
        lambda v: f" {v.swapcase()} " if isinstance(v, str) and len(v) == 2 else v
    ).to_csv(index=False),
}
LATENT = "dimension,mean,variance,cor_A,cor_B\nA,0.25,1.5,1,0.6\nB,-0.5,2.25,0.6,1\n"


def table_of(text):
    return read_table(io.StringIO(text))


def with_codebook(text):
    return rasch("fit-pairwise", CLEAN, "--items", "-", stdin=text)


def with_anchors(text, data=CLEAN):
    return fit(data, "--anchors", "-", stdin=text)


def saved_fit():
    with open("fit.csv", "wb") as stream:
        stream.write(clean_fit().out)
    return "fit.csv"


def with_constants(text):
    return rasch("align", saved_fit(), "--apply", "-", stdin=text)


def with_latent(text):
    return rasch("simulate", saved_fit(), "--population", "-", "--theta", stdin=text)


@pytest.mark.parametrize("form", FORMS)
def test_resaved_tables(form):
    resave = FORMS[form]
    book = read_table(ITEMS).assign(min=0.0, max=3.0, reverse=False, missing=np.nan)
    assert list(with_codebook(resave(book)).table.xi) == list(clean_fit().table.xi)

    aligned = clean_fit().then("align", "--method", "lra", "--constants", "constants.csv")
    found = rasch("thresholds", stdin=resave(aligned.table)).table
    expected = aligned.then("thresholds").table
    numbers = expected.select_dtypes("number").columns
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-10)
    same_steps(with_constants(resave(read_table("constants.csv"))), aligned)

    anchors = "item,step,xi\nA1,1,-1.25\nB2,,0.4\n"
    same_steps(with_anchors(resave(table_of(anchors))), with_anchors(anchors))
    assert with_latent(resave(table_of(LATENT))).table.equals(with_latent(LATENT).table)


def test_names_in_other_scripts_match_however_they_are_composed(here):
    names = ["Ärger 1", "Straße", "гнев", "怒り", "été", "ΟΔΟΣ", "기쁨", "سعادة"]
    frame = clean_frame().set_axis(["id", *names], axis=1)
    typed = [unicodedata.normalize("NFD", n.upper()).replace(" ", "\xa0") for n in names]
    read_table(ITEMS).assign(item=typed).to_csv("book.csv", index=False)
    found = rasch("fit-pairwise", "--items", "book.csv", stdin=frame).table
    assert list(found.xi) == list(clean_fit().table.xi)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name,dimension\nA1,A\n", ["no column item"]),
        ("item,domain\nA1,A\n", ["domain", "dimension"]),
        ("item,Reverse coded?\nA1,yes\n", ["Reverse coded?", "none named reverse"]),
        ("item,dimension\nA1,A\nA2,A\n a1,B\n", ["line 4", "twice"]),
        ("item,dimension\nA1,A\nA2,\n", ["line 3", "no dimension"]),
        ("item,min,max\nA1,3,0\nA2,1,1\n", ["A1", "A2", "not above"]),
        ("item,min,max\nA1,0.5,3\n", ["A1", "0.5"]),
        ("item,reverse\nA1,maybe\n", ["A1", "maybe"]),
        ("item,codes\nA1,1|1.0|2\nA2,3\nA3,1||2\n", ["A1", "A2", "A3"]),
        ("item,codes,reverse\nA1,3|2|1|0,yes\n", ["A1", "reversed twice"]),
        ("item,dimension\n", ["no rows"]),
    ],
)
def test_broken_codebooks(text, names):
    with_codebook(text).refused(3, *names)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        *[("xi", value, "xi") for value in ("", "NaN", "inf", "1e999", "#DIV/0!", "1e300")],
        *[("step", value, "step") for value in ("", "0", "1.5", "1e9")],
        ("step", "1", "repeated"),
        *[(name, value, "above 0") for name in ("r", "alpha") for value in ("0", "-1")],
        ("r", "2", "differs"),
        ("dimension", "B", "two dimensions"),
        ("codes", "1|2|3|4", "differs"),
        ("format", "99", "later format"),
        *[(n, "-1", "range") for n in ("xi_se", "p", "n", "latent_sd", "link_se", "cov_2")],
        ("item", "", "item"),
    ],
)
def test_a_broken_cell_of_a_parameter_table(column, value, cause):
    table = clean_fit().table.astype(object)
    table.loc[4, column] = value
    rasch("thresholds", stdin=table).refused(3, "line 6", cause)


def test_missing_steps_are_named_together():
    table = clean_fit().table.drop([1, 23])
    rasch("thresholds", stdin=table).refused(3, "A1 has steps 1, 3", "B4 has steps 1, 2")


def test_a_parameter_table_sorted_filtered_and_annotated():
    table = clean_fit().table.query("item != 'A2'").sort_values("xi").assign(remark="=1+1")
    found = rasch("thresholds", stdin=table).table
    expected = clean_fit().then("thresholds").table.query("item != 'A2'")
    assert_close(found, expected, {"thurstone": 1e-10, "thurstone_se": 1e-10})
    assert set(found.remark) == {"'=1+1"}


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("A1,1,0,\na1,1,1,", ["line 3", "repeated"]),
        ("A1,4,0,", ["A1", "no such step"]),
        ("A1,1,,", ["A1", "blank"]),
        ("A1,1,500,", ["A1", "logits"]),
        ("A1,1,0,-1", ["A1", "above 0"]),
        ("A1,1,0,1\nA2,1,0,2", ["A2", "different scales"]),
        ("Z1,1,0,", ["Z1", "no anchor matches"]),
    ],
)
def test_broken_anchors(rows, names):
    with_anchors(f"item,step,xi,r\n{rows}\n").refused(3, *names)


def test_a_typed_anchor_on_an_item_that_lost_its_first_code():
    frame = clean_frame()
    frame.assign(A3=frame.A3.clip(lower=1)).to_csv("able.csv", index=False)
    with_anchors("item,step,xi\nA3,2,0.5\n", "able.csv").refused(3, "A3", "ambiguous")
    found = with_anchors("item,step,xi,codes\nA3,2,0.5,0|1|2|3\n", "able.csv").table
    assert found.query("item == 'A3' and step == 1").xi.item() == 0.5


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("A,1,0\nB,0,0", ["line 3", "above 0"]),
        ("A,1,0\nB,-2,0", ["line 3", "above 0"]),
        ("A,1,0\nB,,0", ["line 3", "above 0"]),
        ("A,1,\nB,1,0", ["line 2", "blank"]),
        ("A,1,0\nB,inf,0", ["line 3", "finite"]),
        ("A,1,0", ["constants for B"]),
        ("A,1,0\nB,1,0\nb,2,0", ["line 4", "two sets"]),
    ],
)
def test_broken_constants(rows, names):
    with_constants(f"dimension,r,s\n{rows}\n").refused(3, *names)


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("2.25", "0", ["B", "variance"]),
        ("2.25", "", ["B", "variance"]),
        ("0.25", "", ["line 2", "mean is blank"]),
        ("mean", "mu", ["mu", "mean"]),
        ("\nB,", "\nC,", ["no row for B"]),
        ("\nB,", "\na,", ["twice"]),
        ("0.6", "1.2", ["correlation matrix"]),
        ("0.6,1\n", "0.2,1\n", ["correlation matrix"]),
        (",1,0.6", ",0.8,0.6", ["diagonal"]),
        ("cor_", "corr_", ["A with B", "cor_A"]),
        ("0.6", "", ["A with B"]),
    ],
)
def test_broken_latent_tables(old, new, names):
    with_latent(LATENT.replace(old, new)).refused(3, *names)


def test_one_triangle_of_correlations_is_enough():
    half = pd.DataFrame({"dimension": ["B", "A"], "mean": [-0.5, 0.25], "variance": [2.25, 1.5]})
    assert with_latent(half.assign(cor_A=[0.6, None])).table.equals(with_latent(LATENT).table)
