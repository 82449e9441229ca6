"""Run the program as users do, find test data, and simulate small studies."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_lowercase
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from rasch_cli.cli.main import main
from rasch_cli.core.simulation import draw_file
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.design import SamplingDesign
from rasch_cli.model.instrument import Instrument, Item, code_range
from rasch_cli.model.responses import Responses
from rasch_cli.model.scores import DenseScores

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
INPUTS = DATA / "inputs"
FAULTS = DATA / "faults"
SAMPLE = ROOT / "sample_data"
SHARED = ROOT.parent / "shared"
KEY = ["dimension", "item", "step"]
# The installed `rasch` comes first, as it does for a user who has activated the environment.
SHELL_ENV = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def read_table(source):
    """Names stay text, and only an empty cell is blank."""
    text = dict.fromkeys(["id", "item", "dimension", "codes", "missing"], str)
    return pd.read_csv(source, dtype=text, keep_default_na=False, na_values=[""])


@dataclass
class Result:
    code: int
    out: bytes
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return read_table(io.BytesIO(self.out))

    def then(self, *arguments):
        """Pipe this result into another command."""
        assert self.code == 0, self.err
        return rasch(*arguments, stdin=self.out)

    def refused(self, code, *words):
        """Assert the exit code, an empty stdout, and an error that holds each of the words."""
        assert (self.code, self.out) == (code, b""), self.err
        message = self.err[self.err.index("error: ") :]
        assert [word for word in words if str(word) not in message] == [], message


def rasch(*arguments, stdin=b""):
    """Run one command in this process. `stdin` may be bytes, text or a DataFrame."""
    if isinstance(stdin, pd.DataFrame):
        stdin = stdin.to_csv(index=False)
    given = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with mock.patch("sys.stdin", given), redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Result(code, out.buffer.getvalue(), err.getvalue())


def shell(script, cwd=None):
    """Run a bash script, with pipefail, in real processes."""
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(
        command, cwd=cwd, env=SHELL_ENV, capture_output=True, stdin=subprocess.DEVNULL
    )
    return Result(done.returncode, done.stdout, done.stderr.decode())


def shared(relative):
    """A file of the real data sets, which may not be copied into the project."""
    if not SHARED.is_dir():
        assert not os.environ.get("CI"), "../shared is required when CI is set"
        pytest.skip("the real data sets in ../shared are absent")
    return SHARED / relative


def dataset(name):
    """The arguments that name a data set and its codebook."""
    folder = DATA if name == "mixed" else shared("data")
    suffix = "parquet" if name in ("pisa", "survey") else "csv"
    return folder / f"{name}.{suffix}", "--items", folder / f"{name}_items.csv"


def reference(name):
    local = DATA / "reference" / f"{name}.csv"
    return read_table(local if local.exists() else shared(f"reference/{name}.csv"))


def assert_close(found, expected, tolerances, on=KEY):
    """Match rows by key; every expected row must be found, and blanks must agree."""
    both = expected.merge(found, on=on, suffixes=(" expected", ""), validate="1:1")
    assert len(both) == len(expected)
    for column, tolerance in tolerances.items():
        np.testing.assert_allclose(
            both[column], both[f"{column} expected"], rtol=0, atol=tolerance, err_msg=column
        )


def instrument_of(*dimensions):
    """Each argument lists the numbers of steps of one dimension's items, named a1, a2, b1, ..."""
    return Instrument(
        Item(f"{name}{i + 1}", name, code_range(0, m))
        for name, steps in zip([*ascii_lowercase, *(2 * c for c in ascii_lowercase)], dimensions)
        for i, m in enumerate(steps)
    )


def draw_theta(rng, persons, sd, correlation=0.5, schools=0, icc=0.2):
    """Normal persons [persons, dimensions], and each one's school if there are any."""
    sd = np.asarray(sd, float)
    covariance = (correlation + (1 - correlation) * np.eye(len(sd))) * np.outer(sd, sd)
    theta = rng.multivariate_normal(0 * sd, covariance, persons)
    if not schools:
        return theta, None
    school = np.arange(persons) % schools
    effects = rng.multivariate_normal(0 * sd, covariance, schools)
    return np.sqrt(1 - icc) * theta + np.sqrt(icc) * effects[school], school


def simulated(instrument, xi, theta, rng, missing=0.0, **design):
    drawn = draw_file(Calibration.of_steps(instrument, xi), theta, 1, rng, missing)
    scores = DenseScores(np.array([own for _, own in drawn.columns]))
    return Responses(instrument, scores, SamplingDesign(**design))


def under(responses, **design):
    """The same responses under another sampling design."""
    return replace(responses, design=SamplingDesign(**design))


def frame_of(responses, **columns):
    """Responses as a wide table."""
    scores = pd.DataFrame(responses.scores.by_item.T, columns=responses.instrument.names)
    ids = {"id": [f"p{k}" for k in range(len(scores))]}
    return pd.concat([pd.DataFrame(ids | columns), scores.astype("Int8").mask(scores < 0)], axis=1)


def write_codebook(instrument, path):
    rows = [(item.name, item.dimension) for item in instrument.items]
    pd.DataFrame(rows, columns=["item", "dimension"]).to_csv(path, index=False)
    return path


def true_table(instrument, xi):
    """A typed parameter table."""
    items = [instrument.items[i] for i in instrument.layout.item_of_step]
    names = {"dimension": [i.dimension for i in items], "item": [i.name for i in items]}
    return pd.DataFrame(names | {"step": instrument.layout.step_number, "xi": xi})
