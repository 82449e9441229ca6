"""`rasch align`."""

from rasch_cli.api.align import align
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, outputs, section

command = Command(
    align,
    Option("--method", "best keeps the highest Kendall of lra, dda-lambda and dda-delta."),
    Option(
        "--reference",
        "The dimension left unchanged, or the pooled fit's metric.  [default: the first]",
        "DIM|pooled",
    ),
    Option("--apply", "Apply these constants instead of finding any."),
    Option("--pooled", "Parameters of all items as one dimension, for DDA."),
    *section(
        "Errors of r and s",
        Option("--bootstrap", "Find them from N refits of --responses.", "N"),
        shared.SEED,
        Option("--jobs", "Threads for the refits.  [default: the cores]"),
    ),
    *section(shared.READING, shared.COUNTED, *shared.RESPONSE_FILE),
    *shared.INHERITED_DESIGN,
    *outputs(constants="Write r, s and Kendall for every method tried."),
    example="rasch align fit1.csv --constants constants.csv -o scale1.csv",
)
