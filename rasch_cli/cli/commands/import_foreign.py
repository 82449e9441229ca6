"""`rasch import`."""

from typing import Any

import click

from rasch_cli.cli import options as shared
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.errors import listing
from rasch_cli.formats.codebook.entries import read_codebook
from rasch_cli.formats.foreign.items import to_calibration
from rasch_cli.formats.foreign.mirt import read_mirt
from rasch_cli.formats.foreign.tam import read_tam
from rasch_cli.formats.foreign.winsteps import read_winsteps
from rasch_cli.formats.tables.parameters import LARGEST


@rasch_command("import")
@shared.main_input("file")
@click.option(
    "--from",
    "program",
    type=click.Choice(["tam", "mirt", "winsteps"], case_sensitive=False),
    required=True,
    help="The program that wrote FILE.",
)
@shared.input_option("--items", "The codebook, for dimensions and codes.")
@shared.input_option("--structure", "Winsteps: the SFILE or ISFILE.")
@click.option("--dichotomous", is_flag=True, help="Winsteps: all items are 0/1; no --structure.")
@click.option(
    "--umean",
    type=shared.Number(-LARGEST, LARGEST),
    help="Winsteps: the run's UMEAN.  [default: 0]",
)
@click.option(
    "--uscale",
    type=shared.Number(1 / LARGEST, LARGEST),
    help="Winsteps: the run's USCALE.  [default: 1]",
)
def command(run: Run, file: str, program: str, items: str | None, **winsteps: Any) -> None:
    """Turn another program's item parameters into a parameter table.

    \b
    FILE is, by program:
      tam       write.csv(mod$xsi) under PCM or PCM2, or write.csv(mod$item)
      mirt      write.csv(coef(mod, simplify = TRUE)$items), IRTpars or not
      winsteps  the IFILE, in fixed fields or with commas or tabs

    The table has no counts or pooled fit: give align --responses and --pooled.

    \b
    Example:
      rasch import xsi.csv --from tam --items items.csv -o fit.csv
    """
    given = [f"--{name}" for name, v in winsteps.items() if v is not None and v is not False]
    if program != "winsteps" and given:
        raise click.UsageError(f"only --from winsteps takes {listing(given)}.")
    if program == "winsteps" and bool(winsteps["structure"]) == winsteps["dichotomous"]:
        raise click.UsageError(
            "an IFILE holds no thresholds: pass either --structure with the SFILE or ISFILE, or "
            "--dichotomous."
        )
    source = run.open(file)
    codebook = read_codebook(run.open(items)) if items else None
    if program == "winsteps":
        structure = run.open(winsteps["structure"]) if winsteps["structure"] else None
        umean, uscale = winsteps["umean"] or 0.0, winsteps["uscale"] or 1.0
        found = read_winsteps(source, structure, umean, uscale, run.notes)
        run.notes.say(f"measures are read as {umean:g} + {uscale:g} × logit (--umean, --uscale)")
    else:
        found = read_tam(source) if program == "tam" else read_mirt(source)
    calibration = to_calibration(source.name, program, found, codebook, run.notes)
    for part in calibration.instrument.parts:
        run.notes.say(f"{part.name}: {part.layout.n_items} items, {part.layout.n_steps} steps")
    run.write_parameters(calibration)
