# TAM's partial credit model with a severity for each rater. Argument: a file with a row per rating.
suppressMessages(library(TAM))
ratings <- read.csv(commandArgs(TRUE)[1])
fit <- tam.mml.mfr(
  ratings[grep("^c[0-9]", names(ratings))],
  facets = ratings["rater"], pid = ratings$id,
  formulaA = ~ item + item:step + rater, verbose = FALSE
)
write.csv(fit$xsi.facets, "tam_raters.csv")
