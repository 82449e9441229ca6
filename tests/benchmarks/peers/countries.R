# From answers to a table of countries: TAM by group, plausible values, then survey and mitools.
# Arguments: responses with Fay replicates, codebook. Prints the seconds for all, and for the table.
suppressMessages({library(TAM); library(survey); library(mitools)})
arguments <- commandArgs(TRUE)
students <- read.csv(arguments[1])
items <- read.csv(arguments[2])$item
now <- function() proc.time()[["elapsed"]]

started <- now()
fit <- tam.mml(students[items], group = students$country, pweights = students$weight, verbose = FALSE)
values <- tam.pv(fit, nplausible = 10, verbose = FALSE)$pv[-1]

drawn <- now()
design <- svrepdesign(
  data = cbind(students["country"], values), weights = students$weight,
  repweights = students[grep("^fay", names(students))], type = "Fay", rho = 0.5, mse = TRUE
)
tables <- lapply(split(seq_len(nrow(students)), students$country), function(rows) {
  own <- design[rows, ]
  each <- lapply(names(values), function(name) {
    value <- reformulate(name)
    mean <- svymean(value, own)
    variance <- svyvar(value, own)
    percentiles <- svyquantile(value, own, c(0.1, 0.5, 0.9))
    sd <- sqrt(coef(variance))
    list(
      estimate = c(coef(mean), sd, coef(percentiles)),
      variance = diag(c(SE(mean), SE(variance) / (2 * sd), SE(percentiles))^2)
    )
  })
  MIcombine(lapply(each, `[[`, "estimate"), lapply(each, `[[`, "variance"))
})
write.csv(t(sapply(tables, function(one) c(coef(one), SE(one)))), "r_countries.csv")
cat(now() - started, now() - drawn, "\n")
