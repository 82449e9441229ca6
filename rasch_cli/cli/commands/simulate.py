"""`rasch simulate`."""

from rasch_cli.api.simulate import simulate
from rasch_cli.cli import options as shared
from rasch_cli.cli.command import Command
from rasch_cli.cli.options import Option

command = Command(
    simulate,
    Option("--persons", "How many to draw."),
    Option("--ratings", "How many raters each has, under a table with facets."),
    Option("--population", "Latent table: dimension, mean, variance, cor_DIM."),
    Option("--missing-rate", "Share of responses to blank at random."),
    Option("--theta", "Add each person's true measure, as DIM_true."),
    shared.SEED,
    example="rasch simulate scale1.csv --persons 500 --seed 1 -o simulated.csv",
)
