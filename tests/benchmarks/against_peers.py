"""Commands beside other programs doing the same job, on the real data sets."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks import inputs
from tests.benchmarks.harness import WORK, Timing, header, row, timed, verdict
from tests.support import ROOT, SHARED

SCRIPTS = Path(__file__).parent / "peers"
PYTHON = ROOT / ".venv-peers" / "bin" / "python"
FIRST_RELEASE = "07bd92f"
BOOTSTRAP = "--responses bfi.csv --bootstrap 200 --constants errors.csv"
FIVE = "--items survey_items.csv"
PIPELINE = "| rasch align --constants constants.csv | rasch evaluate"


def _available(*command):
    return shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode


def _compare(label, ours, peer_label, peer, times, megabytes=None):
    ratio = peer.seconds / ours.seconds
    target = f"{times}×" + (f", {megabytes:,} MB" if megabytes else "")
    met = ratio >= times and ours.megabytes < (megabytes or float("inf"))
    cells = f"{ours.seconds:.2f}", f"{ours.megabytes:.0f}", peer_label, f"{peer.seconds:.1f}"
    row(label, *cells, f"{ratio:.1f}×", verdict(label, target, met))


def _beside(peer_label, peer_command, *cases):
    peer, *found = timed(peer_command, *(case[1] for case in cases))
    for (label, _, *target), ours in zip(cases, found):
        _compare(label, ours, peer_label, peer, *target)


def _raschpy():
    script = f"{PYTHON} {SCRIPTS / 'raschpy_run.py'}"
    _beside(
        "RaschPy: CSV, calibrate, errors",
        f"{script} survey.csv errors",
        ("`fit-pairwise`, `survey` CSV, 1 dimension", "rasch fit-pairwise survey.csv", 7),
        ("the same from a pipe", "cat survey.csv | rasch fit-pairwise", 4),
        (
            r"`fit-pairwise \| align \| evaluate`, CSV, 5 dimensions",
            f"rasch fit-pairwise survey.csv {FIVE} {PIPELINE}",
            3,
        ),
    )
    _beside(
        "RaschPy: Parquet, calibrate, errors",
        f"{script} survey.parquet errors",
        (
            r"`fit-pairwise \| thresholds \| align \| evaluate`, Parquet, 5 dimensions",
            f"rasch fit-pairwise survey.parquet {FIVE} | rasch thresholds {PIPELINE}",
            2,
            400,
        ),
    )
    score = "rasch score survey.csv -o scores.csv --params"
    _beside(
        "RaschPy: CSV, calibrate, persons",
        f"{script} survey.csv persons",
        ("`score`, `survey` CSV, 1 dimension", f"{score} survey_pooled.csv", 6),
        ("`score`, `survey` CSV, 5 dimensions", f"{score} survey_fit.csv", 6),
        (
            r"`fit-pairwise \| score`, CSV, 1 dimension",
            f"rasch fit-pairwise survey.csv | {score} -",
            3,
        ),
    )


def _printed(script, *arguments):
    """The two numbers with which an R script ends."""
    command = ["Rscript", SCRIPTS / script, *map(str, arguments)]
    printed = subprocess.run(command, cwd=WORK, capture_output=True, text=True, check=True).stdout
    return [float(word) for word in printed.split()[-2:]]


def _tam_seconds(*arguments):
    return _printed("tam_run.R", *arguments)[0]


def _tam():
    bfi, survey = timed(
        "rasch fit-marginal bfi.csv --items bfi_items.csv --latent latent.csv",
        f"rasch fit-marginal survey.csv {FIVE} --latent latent.csv",
    )
    whole = Timing(_tam_seconds("bfi_scored.csv", "bfi_items.csv", 1000))
    _compare("`fit-marginal`, `bfi`, 5 dimensions", bfi, "TAM, 1,500 nodes", whole, 150)
    # The difference leaves out what TAM does before its first iteration and after its last.
    one, three = (_tam_seconds("survey.csv", "survey_items.csv", count) for count in (1, 3))
    iteration = Timing((three - one) / 2)
    _compare(
        "`fit-marginal`, `survey`, 5 dimensions", survey, "one TAM iteration", iteration, 10, 1000
    )


def _tam_raters():
    inputs.rated()
    case = (
        "`fit-marginal --facet`, 5,000 × 2 of 40 raters × 5 criteria",
        "rasch fit-marginal essays.csv --facet rater",
        8,
    )
    _beside("`tam.mml.mfr`", f"Rscript {SCRIPTS / 'tam_raters.R'} essays.csv", case)


def _countries():
    inputs.pisa_with_replicates()
    data = f"pisa_fay.parquet --items pisa_items.csv {inputs.FAY_DESIGN}"
    score = "rasch score pisa_fay.parquet --params - --plausible 10 --regress country -o pv.parquet"
    describe = "rasch describe pv.parquet --by country --percentiles 10,50,90 -o countries.csv"
    pairwise, marginal, alone = timed(
        f"rasch fit-pairwise {data} | {score} && {describe}",
        f"rasch fit-marginal {data} --regress country | {score} && {describe}",
        describe,
        runs=3,
    )
    whole, table = map(Timing, _printed("countries.R", "pisa_fay.csv", "pisa_items.csv"))
    peer = "TAM, `tam.pv`, R survey"
    _compare("`pisa` to a country table, by `fit-pairwise`", pairwise, peer, whole, 30)
    _compare("the same by `fit-marginal --regress country`", marginal, peer, whole, 30)
    _compare("its `describe` alone", alone, "R survey, mitools", table, 20)


def _mirt():
    case = "`fit-marginal`, `survey` CSV, 1 dimension", "rasch fit-marginal survey.csv", 8
    _beside("Python mirt, PCM", f"{PYTHON} {SCRIPTS / 'mirt_run.py'} survey.csv", case)


def has_data():
    if SHARED.is_dir():
        return inputs.real() or True
    print("skipped: the real data sets in ../shared are absent")
    return False


def _in_r(*packages):
    loading = "; ".join(f"library({name})" for name in packages)
    return f"Rscript on PATH, with {', '.join(packages)}", "Rscript", "-e", loading


def _run(*comparisons):
    if not has_data():
        return
    header("work", "s", "MB", "beside", "s", "faster by", "target")
    for compare, needs, *probe in comparisons:
        if _available(*probe):
            compare()
        else:
            print(f"skipped: a comparison needs {needs}")


def peers():
    _run(
        (_raschpy, "RaschPy", PYTHON, "-c", "import raschpy"),
        (_mirt, "mirt from PyPI", PYTHON, "-c", "import mirt"),
        (_tam, *_in_r("TAM", "sfsmisc", "MASS")),
        (_tam_raters, *_in_r("TAM")),
    )


def countries():
    _run((_countries, *_in_r("TAM", "survey", "mitools")))


def _first_release():
    inputs.varied()
    inputs.run(f"""
        mkdir -p first; git -C {ROOT} archive {FIRST_RELEASE} rasch_cli | tar -x -C first
        {sys.executable} -m compileall -q first
    """)
    old = f"PYTHONPATH=first {sys.executable} -P -m rasch_cli"
    inputs.run(f"{old} fit-pairwise bfi.csv --items bfi_items.csv -o first_bfi.csv")
    inputs.run(f"{old} fit-pairwise long_test.csv --items long_test_items.csv -o first_400.csv")
    for label, arguments in {
        "`align --bootstrap 200`, `bfi`": f"align first_bfi.csv {BOOTSTRAP}",
        "`plot curves`, 400 items": "plot curves first_400.csv -o curves.pdf",
    }.items():
        before, now = timed(f"{old} {arguments}", f"rasch {arguments}", runs=1)
        _compare(label, now, "version 0.1.0", before, 3)


def first_release():
    _run((_first_release, "the git history", "git", "-C", ROOT, "cat-file", "-e", FIRST_RELEASE))


def small_commands():
    if not has_data():
        return
    cases = {
        "thresholds bfi_fit.csv": 1.6,
        "align bfi_fit.csv --constants constants.csv": 1.6,
        "evaluate bfi_fit.csv": 1.6,
        "--help": 0.7,
    }
    imports = f"{sys.executable} -c 'import numpy, click, pyarrow.csv'"
    base, *found = timed(imports, *(f"rasch {case}" for case in cases), runs=21)
    header(
        "command",
        "s",
        f"share of importing NumPy, Click and Arrow ({base.seconds:.3f} s)",
        "target",
    )
    for (case, most), ours in zip(cases.items(), found):
        ratio = ours.seconds / base.seconds
        row(
            f"`{case}`",
            f"{ours.seconds:.3f}",
            f"{ratio:.2f}",
            verdict(case, f"{most}", ratio <= most),
        )
    header("command", "s", "target")
    inputs.run("""
        rasch align bfi_fit.csv --constants constants.csv -o bfi_scale.csv
        rasch check bfi.csv --params bfi_scale.csv -o bfi_check.csv
        rasch score bfi.csv --params bfi_scale.csv -o bfi_scores.csv
    """)
    for case, most in {
        f"align bfi_fit.csv {BOOTSTRAP}": 10,
        "report bfi_scale.csv constants.csv bfi_check.csv bfi_scores.csv -o report.html": 5,
    }.items():
        [ours] = timed(f"rasch {case}", runs=3)
        row(f"`{case}`", f"{ours.seconds:.1f}", verdict(case, f"{most} s", ours.seconds < most))
