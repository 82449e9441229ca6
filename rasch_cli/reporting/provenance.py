"""The commands that tables record, written as they would be typed."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rasch_cli.formats.io.cells import text_of


@dataclass(frozen=True)
class History:
    """How one table was made: a pipeline's commands, and the SHA-256 of each file they read."""

    commands: list[str]
    digests: dict[str, str]
    versions: list[str]


def _part(step: dict[str, Any], name: str, kind: type) -> Any:
    """People edit tables, so a record may hold anything."""
    return step[name] if isinstance(step.get(name), kind) else kind()


def command_line(step: dict[str, Any]) -> str:
    words = ["rasch", _part(step, "command", str), *_part(step, "arguments", list)]
    for option, given in _part(step, "options", dict).items():
        for value in given if isinstance(given, list | tuple) else [given]:
            words += [option] if value is True else [option, value]
    return shlex.join(map(text_of, words))


def history(name: str, steps: Iterable[dict[str, Any]]) -> History:
    """Each command writes the next one's input, by a pipe or through a file."""
    steps = list(steps)
    commands = []
    for step, following in zip(steps, [*steps[1:], {"arguments": [name]}]):
        target = text_of(next(iter(_part(following, "arguments", list)), "-"))
        ending = " |" if target == "-" else f" -o {shlex.quote(target)}"
        commands.append(command_line(step) + ending)
    commands[-1:] = [command.removesuffix(" |") for command in commands[-1:]]
    digests = {
        path: text_of(digest)
        for step in steps
        for path, digest in _part(step, "sha256", dict).items()
        if path != "-"
    }
    return History(commands, digests, sorted({_part(s, "version", str) for s in steps} - {""}))
