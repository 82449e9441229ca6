"""`rasch import`."""

from rasch_cli.api.import_ import import_
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option, section

FILES = """\b
FILE is, by program:
  tam       write.csv(mod$xsi) under PCM or PCM2, or write.csv(mod$item)
  mirt      write.csv(coef(mod, simplify = TRUE)$items), IRTpars or not
  winsteps  the IFILE, in fixed fields or with commas or tabs
  conquest  the text file that show writes"""

command = Command(
    import_,
    Option("--from", "The program that wrote FILE."),
    Option("--items", "The codebook, for dimensions and codes."),
    *section(
        "Winsteps",
        Option("--structure", "The SFILE or ISFILE."),
        Option("--dichotomous", "All items are 0/1, so there is no --structure."),
        Option("--umean", "The run's UMEAN."),
        Option("--uscale", "The run's USCALE."),
    ),
    more_help=FILES,
    example="rasch import xsi.csv --from tam --items items.csv -o fit.csv",
)
