"""What holds for any input."""

import gzip
import io
import re
from datetime import datetime
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasch_cli.formats.io.cells import clean
from tests.formats.files import CLEAN, ITEMS, NAMES, clean_fit, clean_frame, fit, long_form
from tests.support import assert_close, rasch

FITS = ["fit-pairwise", "fit-components", "fit-marginal"]
DAY = datetime(2024, 1, 1)
SEEDS = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(
    "command",
    [*FITS, "fit-pairwise --model rsm", "fit-components --components 2 --merge-empty"],
)
@settings(max_examples=40)
@given(SEEDS, st.sampled_from([1, 2, 4, 8, 15, 40]), st.integers(2, 4), st.integers(1, 3))
def test_a_small_matrix_gives_finite_estimates_or_a_named_refusal(command, seed, n, items, top):
    rng = np.random.default_rng(seed)
    chance = 1 / (1 + np.exp(rng.normal(size=items) - rng.normal(size=(n, 1))))
    frame = pd.DataFrame(rng.binomial(top, chance), columns=NAMES[:items], dtype="Int8")
    result = rasch(*command.split(), stdin=frame.mask(rng.random(frame.shape) < 0.1))
    if result.code:
        assert result.code in (3, 4) and result.out == b""
        assert re.search(r"\b(A\d|all)\b", result.err.partition("error: ")[2]), result.err
    else:
        table = result.table
        assert (table.xi.abs() < 30).all()
        assert np.isfinite(table.xi_se).all() or re.search("warning: .*errors", result.err)
        assert not table.status.str.contains("unconverged").any()


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """Each reader's command, and a file that it accepts."""
    params = tmp_path_factory.mktemp("readers") / "fit.csv"
    params.write_bytes(clean_fit().out)
    frame, pairwise = clean_frame()[:60].assign(w=1.5), ("fit-pairwise", "--items", ITEMS)
    workbook, stata = io.BytesIO(), io.BytesIO()
    frame.to_excel(workbook, index=False)
    frame.astype(dict.fromkeys(NAMES, float)).to_stata(stata, version=118, time_stamp=DAY)
    text = frame.to_csv(index=False).encode()
    book = b"item,dimension,min,max,reverse,missing,codes\nA1,A,0,3,no,9,\nA2,A,,,,,0|1+2|3\n"
    return {
        "wide": ((*pairwise, "--weight", "w", "--cluster", "id"), text),
        "long": ((*pairwise, "--weight", "w"), long_form(frame).to_csv(index=False).encode()),
        "gzip": (pairwise, gzip.compress(text, mtime=0)),
        "parquet": (pairwise, frame.to_parquet(compression=None)),
        "excel": (pairwise, workbook.getvalue()),
        "stata": (pairwise, stata.getvalue()),
        "draft": (("codebook",), text),
        "codebook": (("fit-pairwise", CLEAN, "--items", "-"), book),
        "parameters": (("thresholds",), clean_fit().out),
        "anchors": ((*pairwise, CLEAN, "--anchors", "-"), b"item,step,xi\nA1,1,-1\nB2,,0.5\n"),
        "constants": (("align", params, "--apply", "-"), b"dimension,r,s\nA,1,0\nB,1.2,0.3\n"),
        "latent": (
            ("simulate", params, "--persons", 5, "--population", "-"),
            b"dimension,mean,variance,cor_A\nA,0,1,1\nB,0.5,2,0.3\n",
        ),
    }


PIECES = st.binary(max_size=3) | st.sampled_from(
    [b",", b";", b'"', b"\n", b"\r", b"-", b"9", b"e99", b"|", b"\\", b"NA", b"'=", "é²".encode()]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 4, 10**6]), PIECES), max_size=3)
READERS = "wide long gzip parquet excel stata draft codebook parameters anchors constants latent"


@pytest.mark.parametrize("reader", READERS.split())
@settings(max_examples=30)
@given(EDITS, st.binary(max_size=40))
def test_any_bytes_give_a_table_or_a_refusal(readers, reader, edits, noise):
    command, data = readers[reader]
    for share, length, piece in edits:
        at = int(share * len(data))
        data = data[:at] + piece + data[at + length :]
    assert rasch(*command, stdin=noise).code == 3
    result = rasch(*command, stdin=data)
    # Damage can leave a readable file whose responses determine no estimate.
    assert result.code in ((0, 3, 4) if command[0] == "fit-pairwise" else (0, 3)), result.err
    assert len(result.table) if result.code == 0 else "error: " in result.err


@cache
def in_order(command):
    return rasch(command, CLEAN, "--items", ITEMS).table


@pytest.mark.parametrize("command", FITS)
@settings(max_examples=4)
@given(SEEDS, st.booleans())
def test_the_order_of_rows_and_columns_changes_no_estimate(tmp_path_factory, command, seed, long):
    def shuffled(frame):
        return frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)

    book = tmp_path_factory.mktemp("order") / "items.csv"
    shuffled(pd.read_csv(ITEMS)).to_csv(book, index=False)
    frame = shuffled(long_form(clean_frame()) if long else clean_frame())
    found = rasch(command, "--items", book, stdin=frame).table
    # The marginal fit stops at a looser tolerance.
    tolerance = 1e-4 if command == "fit-marginal" else 1e-9
    assert_close(found, in_order(command), {"xi": tolerance, "xi_se": tolerance})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_awkward_names_survive_the_whole_pipeline(here, suffix):
    names = ["=A1", "[red]", "a,b", "Q#1", "NA", "001", 'say "no"', "-1"]
    dimensions = ["NA"] * 4 + ["@[/b]"] * 4
    pd.DataFrame({"item": names, "dimension": dimensions}).to_csv("items.csv", index=False)
    clean_frame().set_axis(["id", *names], axis=1).to_csv("data.csv", index=False)
    fitted, scale, drawn = (f"{name}.{suffix}" for name in ("fit", "scale", "drawn"))
    calibrate = ("fit-pairwise", "data.csv", "--items", "items.csv")
    for command in [
        (*calibrate, "-o", fitted),
        ("align", fitted, "--constants", "constants.csv", "-o", scale),
        ("simulate", scale, "-o", drawn),
        ("fit-pairwise", drawn, "--items", "items.csv", "--anchors", scale),
        ("evaluate", scale, "--responses", "data.csv"),
        ("link", fitted, "--to", scale),
    ]:
        result = rasch(*command)
        assert result.code == 0 and "lacks" not in result.err, result.err
    plain = fit(CLEAN).then("align")
    table = rasch("align", fitted, "--apply", "constants.csv").then("thresholds").table
    assert [clean(name) for name in table.item[::3]] == names
    assert [clean(name) for name in table.dimension[::3]] == dimensions
    np.testing.assert_allclose(table.xi, plain.table.xi, atol=1e-10)
    scores = rasch("score", "data.csv", "--params", scale).table
    expected = plain.then("score", CLEAN, "--params", "-").table
    np.testing.assert_allclose(scores.NA_theta, expected.A_theta, atol=1e-10)
    checked = rasch("check", "data.csv", "--params", scale).table
    assert [clean(name) for name in checked.item] == names
    assert [clean(name) for name in rasch("codebook", "data.csv").table.item] == names
