"""How options read in `--help`. Their types and defaults come from the function that they feed."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Option:
    """`flag` names a parameter of the function or, for an `output`, a table of its result."""

    flag: str
    help: str
    metavar: str | None = None
    output: bool = False
    section: str = "Options"


def section(title: str, *options: Option) -> list[Option]:
    return [replace(option, section=title) for option in options]


def outputs(**helps: str) -> list[Option]:
    flags = {f"--{name.replace('_', '-')}": text for name, text in helps.items()}
    return [Option(flag, text, output=True, section="Output") for flag, text in flags.items()]


READING = "Reading responses"
DESIGN = "Sampling design"
SEED = Option("--seed", "Seed of random draws.")
PARAMS = Option("--params", "The parameter table.")
REGRESS = Option(
    "--regress",
    "Columns or patterns on which ability depends. Add :cat or :num to say which kind.",
    "COLS",
)
FACET = Option("--facet", "Column of raters or tasks, where a person has a row for each.", "COL")
SHAPE = Option("--shape", "Of the persons' distribution: normal, or a mixture of normals.")
STATISTICS = (
    Option("--against", "The wave from which each change counts."),
    Option("--use", "WLEs overstate spread, and understate growth on short scales."),
)
RESPONSE_FILE = section(
    READING,
    Option("--delivery", "Whether earlier answers chose the items.  [default: as the data show]"),
    Option(
        "--id",
        "The id column, or 'none'.  [default: one named like id, or an unnamed first column]",
        "COL",
    ),
    Option(
        "--missing",
        "Values that mean no answer, as in 9,-99; or those of one column, as in age=99.",
        "[COL=]CODES",
    ),
    Option("--item-column", "In long data, the column of items.  [default: item]", "COL"),
    Option("--response-column", "And that of responses.  [default: resp, or the like]", "COL"),
)
OMISSIONS = section(
    READING,
    Option("--omitted", "How to count the codebook's omitted values.  [default: wrong]"),
    Option("--not-reached", "How to count a person's last run of them.  [default: skip]"),
)
SELECTION = section(
    READING,
    Option("--select", "Use only the items whose names match.", "GLOB"),
    Option("--exclude", "Leave out the items whose names match.", "GLOB"),
)
_WEIGHTS = (
    Option("--weight", "Column of sampling weights.", "COL"),
    Option("--count", "Column of frequencies, where a row stands for several persons.", "COL"),
)
_VARIANCE = (
    Option("--cluster", "Column of primary sampling units, such as schools.", "COL"),
    Option("--strata", "Column of sampling strata.", "COL"),
    Option("--replicates", "Columns of replicate weights, as in 'W_FSTR*'.", "GLOB"),
    Option("--fay", "Fay's coefficient of the replicates: 0.5 in PISA.", "K"),
    Option("--replicate-factor", "Or what multiplies their summed squared deviations.", "X"),
    Option("--jackknife", "Columns of zones and halves, as in TIMSS.", "ZONE,REP"),
)
_INHERITED = f"{DESIGN} (by default as the table records it; 'none' drops a part)"
OWN_DESIGN = section(DESIGN, *_WEIGHTS, *_VARIANCE)
INHERITED_DESIGN = section(_INHERITED, *_WEIGHTS, *_VARIANCE)
INHERITED_WEIGHTS = section(_INHERITED, *_WEIGHTS)
COUNTED = Option("--responses", "Responses from which to count n and p.")
FILES = section(
    "Files",
    Option(
        "--encoding",
        "Text encoding of the main input, or of FILE.  [default: utf-8]",
        "[FILE=]NAME",
    ),
    Option("--sheet", "Worksheet of the main input, or of FILE.", "[FILE=]NAME"),
)
MODEL = (
    Option("--model", "Partial credit, or rating scale."),
    Option("--anchors", "Steps or item locations to hold fixed: item, step, xi."),
)
FIT = (
    *section(
        READING,
        Option("--items", "The codebook.  [default: every column, as one dimension]"),
        FACET,
        *RESPONSE_FILE,
        *SELECTION,
        *OMISSIONS,
        Option("--merge-empty", "Merge unused middle categories downward."),
    ),
    *OWN_DESIGN,
    *section(
        "Convergence",
        Option("--max-iter", "Most iterations."),
        Option("--tol", "Stop once no parameter moves by more."),
        Option(
            "--allow-unconverged",
            "Write estimates, with blank errors, from a fit that did not converge.",
        ),
    ),
    *outputs(
        summary="Write each dimension's log-likelihood and convergence, and the design's size.",
        covariance="Write the covariance matrix of the steps.",
        facet_table="Write each level's severity and fit.",
    ),
)
