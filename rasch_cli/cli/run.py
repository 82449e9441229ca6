"""What every command does around its own work: inputs, outputs, messages and provenance."""

import functools
import os
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from rasch_cli import __version__
from rasch_cli.cli import display
from rasch_cli.cli.options import INPUT, OUTPUT, common_options
from rasch_cli.errors import InputError
from rasch_cli.formats.io.outputs import Outputs, is_standard_output, is_stream
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.io.writers import Table, write_csv, write_parquet
from rasch_cli.formats.tables.parameter_table import parameter_table
from rasch_cli.formats.tables.parameters import read_parameters
from rasch_cli.model.calibration import Calibration

_TABLE_HELP = "Write the table to this .csv, .csv.gz or .parquet file.  [default: stdout]"
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".sav", ".dta", ".tsv", ".json", ".feather", ".zip")
# Options that change no number stay out of the provenance, so that they change no byte either.
_UNRECORDED = ("quiet", "jobs")


class Run:
    """One run of one command."""

    def __init__(self, context: click.Context) -> None:
        self._context = context
        self.output: str = context.params["output"]
        self.notes = display.Messages(context.params["quiet"])
        self.outputs = Outputs()
        self.inputs: dict[str, InputFile] = {}

    def _paths(self, kind: click.ParamType, only: type = click.Parameter) -> list[str]:
        parameters = [p for p in self._context.command.params if isinstance(p, only)]
        values = [self._context.params[p.name] for p in parameters if p.type is kind and p.name]
        return [path for v in values for path in (v if isinstance(v, tuple) else [v]) if path]

    def check_paths(self) -> None:
        """Refuse, before any work, outputs that would collide or destroy an input."""
        inputs, outputs = self._paths(INPUT), self._paths(OUTPUT)
        if inputs.count("-") > 1:
            raise click.UsageError("only one input can be standard input; name the others.")
        targets = ["-" if is_standard_output(p) else os.path.realpath(p) for p in outputs]
        for path, target in zip(outputs, targets):
            if targets.count(target) > 1 and target != os.devnull:
                raise click.UsageError(f"two outputs would go to {path}.")
            if is_stream(path) and target != "-":
                continue
            if any(_overlaps(target, source) for source in inputs):
                name = "standard output" if target == "-" else path
                raise click.UsageError(f"{name} is an input, and is never overwritten.")
            if target == "-":
                continue
            if path.lower().endswith(_OTHER_FORMATS):
                raise click.UsageError(f"{path}: tables are written as .csv, .csv.gz or .parquet.")
            if os.path.isdir(target) or not os.path.isdir(os.path.dirname(target)):
                raise InputError(f"cannot write {path}: it must be a file in an existing folder.")

    def _for_file(self, option: str, path: str) -> str | None:
        """An option's value for one input: `FILE=VALUE`, or a bare value for the main input."""
        main = self._paths(INPUT, click.Argument) or ["-"]
        for value in reversed(self._context.params[option]):
            if value.startswith(f"{path}="):
                return value.removeprefix(f"{path}=")
            if path in main and "=" not in value:
                return value
        return None

    def open(self, path: str) -> InputFile:
        if path == "-" and path not in self.inputs and sys.stdin.isatty():
            raise click.UsageError("name an input file, or pipe one in.")
        if path not in self.inputs:
            encoding = self._for_file("encoding", path) or "utf-8"
            self.inputs[path] = InputFile(path, encoding, self._for_file("sheet", path))
        return self.inputs[path]

    def step(self) -> dict[str, Any]:
        """This run's entry in a table's provenance: the options given and the inputs' digests."""
        context = self._context
        options = {
            parameter.opts[-1]: context.params[parameter.name]
            for parameter in context.command.params
            if parameter.name in context.params
            and parameter.name not in _UNRECORDED
            and isinstance(parameter, click.Option)
            and parameter.type is not OUTPUT
            and context.get_parameter_source(parameter.name) is not ParameterSource.DEFAULT
        }
        return {
            "command": context.command.name,
            "version": __version__,
            "arguments": self._paths(INPUT, click.Argument),
            "options": options,
            "sha256": {path: file.sha256 for path, file in self.inputs.items()},
        }

    def write(
        self, table: Table | Iterable[Table], path: str | None = None, shown: Sequence[str] = ()
    ) -> None:
        """Write a table, whole or in blocks of rows, to `path` or as the main output.

        A terminal gets the columns `shown`, or as many as fit.
        """
        path = path or self.output
        blocks = [table] if isinstance(table, dict) else table
        if path == "-" and sys.stdout.isatty():
            self.notes.clear()
            display.show_table(blocks, shown)
            return
        with self.outputs.open(path) as stream:
            if path.lower().endswith((".parquet", ".pq")):
                write_parquet(blocks, stream)
            elif path.lower().endswith(".gz"):
                import gzip

                with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
                    write_csv(blocks, packed)  # type: ignore[arg-type]
            else:
                write_csv(blocks, stream)

    def read_parameters(self, path: str) -> Calibration:
        calibration = read_parameters(self.open(path))
        if any("unconverged" in status for status in calibration.status):
            self.notes.warn(f"{self.open(path).name} comes from a fit that did not converge")
        return calibration

    def write_parameters(self, calibration: Calibration) -> None:
        stamped = replace(calibration, provenance=(*calibration.provenance, self.step()))
        middle = ("delta", "thurstone", "thurstone_se") if stamped.has_thresholds else ("n", "p")
        shown = ("dimension", "item", "step", "xi", "xi_se", *middle, "status")
        self.write(parameter_table(stamped), shown=shown)


def _overlaps(target: str, source: str) -> bool:
    """Whether writing `target` would change `source`. Either may be `-`, redirected to a file."""
    with suppress(OSError, ValueError):
        if source != "-" and os.path.isdir(source):
            return target.startswith(os.path.join(os.path.realpath(source), ""))
        read = os.stat(sys.stdin.fileno() if source == "-" else source)
        written = os.stat(sys.stdout.fileno() if target == "-" else target)
        return stat.S_ISREG(read.st_mode) and os.path.samestat(read, written)
    return False


def rasch_command(
    name: str, output_help: str = _TABLE_HELP
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command of `function(run, **options)`. Its files appear only if it returns."""

    def build(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def invoke(output: str, quiet: bool, encoding: Any, sheet: Any, **options: Any) -> None:
            run = Run(click.get_current_context())
            run.check_paths()
            with closing(run.outputs), closing(run.notes):
                function(run, **options)
                run.outputs.commit()

        command = click.command(name)(invoke)
        command.params += click.command()(common_options(output_help)(lambda: None)).params
        return command

    return build
