"""The options that several functions share, and the rule by which a design is inherited."""

from dataclasses import replace
from typing import Annotated, Any, Literal, TypedDict

from rasch_cli.api.parameters import Names, Range, Texts
from rasch_cli.errors import UsageError
from rasch_cli.model.design import DesignRecord

NONE = "none"


Shape = Literal["auto", "normal", "flexible"]


class FileOptions(TypedDict, total=False):
    encoding: Texts
    sheet: Texts


class ResponseOptions(FileOptions, total=False):
    delivery: Literal["auto", "fixed", "adaptive"] | None
    id: str | None
    missing: Texts
    item_column: str | None
    response_column: str | None


class OmissionOptions(TypedDict, total=False):
    omitted: Literal["wrong", "skip"]
    not_reached: Literal["wrong", "skip"]


class SelectionOptions(TypedDict, total=False):
    select: Names
    exclude: Names


class WeightOptions(TypedDict, total=False):
    weight: str | None
    count: str | None


class DesignOptions(WeightOptions, total=False):
    cluster: str | None
    strata: str | None
    replicates: str | None
    fay: Annotated[float, Range(0, below=1)] | None
    replicate_factor: Annotated[float, Range(1e-9)] | None
    jackknife: Names


def design_of(options: DesignOptions | WeightOptions, recorded: DesignRecord) -> DesignRecord:
    """The recorded design, with each part that the options give in place of its own.

    The value `none` drops a part. Replicates and a jackknife take each other's place.
    """
    given: dict[str, Any] = {n: v for n, v in options.items() if n in vars(recorded)}
    given = {name: "" if value in (NONE, (NONE,)) else value for name, value in given.items()}
    scalings = [name for name in ("fay", "replicate_factor") if name in given]
    if len(scalings) > 1 or (given.get("replicates") and given.get("jackknife")):
        raise UsageError(
            "give either --fay or --replicate-factor, and either --replicates or --jackknife."
        )
    if len(given.get("jackknife") or "ZR") != 2:
        raise UsageError("--jackknife takes two columns, the zone and the half: ZONE,REP.")
    if given.get("jackknife") or given.get("weight") == "":
        recorded = replace(recorded, replicates="")
    if given.get("replicates"):
        recorded = replace(recorded, jackknife=())
    if scalings:
        recorded = replace(recorded, fay=None, replicate_factor=0.0)
    record = replace(recorded, **given)
    if not record.replicates:
        if scalings:
            raise UsageError("--fay and --replicate-factor describe --replicates.")
        return replace(record, fay=None, replicate_factor=0.0, jackknife=tuple(record.jackknife))
    if not record.weight or (record.fay is None and not record.replicate_factor):
        raise UsageError(
            "--replicates needs the full --weight, and --fay K (0.5 in PISA) or --replicate-factor."
        )
    return replace(record, jackknife=())
