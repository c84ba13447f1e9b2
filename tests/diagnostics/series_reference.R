# Writes series_reference.json. From the project's root: Rscript tests/diagnostics/series_reference.R
suppressMessages({library(strucchange); library(urca); library(sandwich)})

macro <- read.csv("sample_data/us-macro.csv")

kpss <- function(formula, y, type) list(formula = formula, statistic = ur.kpss(y, type, lags = "short")@teststat)
segments <- function(formula, model) {
  found <- breakpoints(model, data = macro, h = 0.15)
  list(formula = formula, breaks = I(found$breakpoints), coefficients = unname(coef(found)))
}

# Chow's Wald statistic, and the t of each change, at the least-squares date.
cut <- Fstats(tbilrate ~ unemp + log(cpi), data = macro)$breakpoint
macro$after <- seq_len(nrow(macro)) > cut
broken <- lm(tbilrate ~ (unemp + log(cpi)) * after, macro)
changes <- function(covariance) {
  b <- coef(broken)[4:6]
  v <- covariance[4:6, 4:6]
  list(break_after = cut, statistic = drop(b %*% solve(v, b)), before = unname(coef(broken)[1:3]),
       after = unname(coef(broken)[1:3] + b), t = unname(b / sqrt(diag(v))))
}

jsonlite::write_json(list(
  kpss = list(
    kpss("unemp ~ tbilrate", macro$unemp, "mu"),
    kpss("log(realinv) ~ trend() + unemp", log(macro$realinv), "tau")),
  bai_perron = list(
    segments("tbilrate ~ 1", tbilrate ~ 1),
    segments("tbilrate ~ unemp + log(cpi)", tbilrate ~ unemp + log(cpi)),
    segments("log(realinv) ~ log(realgdp) - 1", log(realinv) ~ log(realgdp) - 1)),
  sup_f = list(
    classical = changes(vcov(broken)),
    hc3 = changes(vcovHC(broken, "HC3")),
    hac = changes(NeweyWest(broken, 4, prewhite = FALSE, adjust = TRUE)))),
  "tests/diagnostics/series_reference.json", auto_unbox = TRUE, digits = I(13), pretty = TRUE)
