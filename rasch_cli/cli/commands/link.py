"""`rasch link`."""

from dataclasses import asdict

import click

from rasch_cli.cli.options import input_option, main_input, output_option
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.scaling.linking import link
from rasch_cli.errors import listing
from rasch_cli.formats.io.writers import from_rows


@rasch_command("link")
@main_input("parameters")
@input_option("--to", "The earlier parameter table, whose scale is kept.", required=True)
@output_option("--drift", "Write each item's change and whether it served as an anchor.")
@click.option(
    "--min-anchors",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Fewest stable items that a dimension needs.",
)
def command(run: Run, parameters: str, to: str, drift: str | None, min_anchors: int) -> None:
    """Put a later wave on an earlier wave's scale, keeping its growth.

    Each dimension is shifted by the mean change of its common items, leaving
    out those that drifted in location or shape. The earlier r and s follow.

    \b
    Example:
      rasch link fit2.csv --to scale1.csv --drift drift2.csv -o scale2.csv
    """
    later, earlier = run.read_parameters(parameters), run.read_parameters(to)
    linked, items = link(later, earlier, min_anchors, run.notes)
    for name, metric in zip(linked.instrument.dimensions, linked.metrics):
        anchors = sum(item.dimension == name and item.status == "anchor" for item in items)
        run.notes.say(
            f"{name}: {anchors} anchors, shift {metric.link_shift:+z.3f} logits, "
            f"link error {metric.link_se:.3f}"
        )
    for status in ("new", "dropped"):
        if names := [item.item for item in items if item.status == status]:
            run.notes.say(f"{status}: {listing(names, 20)}")
    if drifted := [item.item for item in items if item.status == "drifted"]:
        run.notes.warn(f"these items drifted, and are not used as anchors: {listing(drifted)}")
    if drift:
        run.write(from_rows([asdict(item) for item in items]), drift)
    run.write_parameters(linked)
