"""`rasch evaluate`."""

from typing import Any

import click

from rasch_cli.cli.counted import read_counted, responses_options
from rasch_cli.cli.options import INPUT, Number
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.scaling.alignment import evaluate
from rasch_cli.errors import GateFailed, refuse
from rasch_cli.formats.io.writers import from_rows


@rasch_command("evaluate")
@click.argument("parameters", type=INPUT, nargs=-1)
@responses_options
@click.option("--min-kendall", type=Number(0, 1), help="Exit 5 if an overall Kendall is lower.")
def command(
    run: Run, parameters: tuple[str, ...], min_kendall: float | None, **options: Any
) -> None:
    """Measure alignment, overall and within each dimension.

    The criterion is the absolute Kendall tau-b between the share of responses
    at or above each step and its Thurstone threshold: kendall_before in fitted
    logits, kendall on the table's scale.

    \b
    Example:
      rasch evaluate scale1.csv --min-kendall 0.9
    """
    rows: list[dict[str, Any]] = [
        {
            "source": path,
            "scope": "overall" if result.dimension is None else "dimension",
            "dimension": result.dimension or "",
            "thresholds": result.thresholds,
            "kendall_before": result.before,
            "kendall": result.after,
        }
        for path in parameters or ["-"]
        for result in evaluate(read_counted(run, path, options)[0])
    ]
    run.write(from_rows(rows))
    if min_kendall is not None:
        low = [r for r in rows if r["scope"] == "overall" and not r["kendall"] >= min_kendall]
        refuse(
            f"Kendall's tau is below {min_kendall}",
            [f"{run.open(row['source']).name} has {row['kendall']:.4f}" for row in low],
            "Try align --method max-kendall, or fit-marginal.",
            GateFailed,
        )
