# Writes quantile.json. From the project's root: Rscript tests/estimators/quantile.R
suppressMessages(library(quantreg))

returns <- read.csv("sample_data/industry-returns.csv")
crime <- read.csv("sample_data/state-crime.csv")
wages <- read.csv("sample_data/wages.csv")

loss <- function(fit) sum((if (length(fit$weights)) fit$weights else 1) * resid(fit) * (fit$tau - (resid(fit) < 0)))
described <- function(fit) {
  table <- summary(fit, se = "ker")$coefficients
  list(estimate = unname(table[, 1]), std_error = unname(table[, 2]), p_value = unname(table[, 4]), objective = loss(fit))
}
tail <- rq(energy ~ market + value, 0.05, returns)
jsonlite::write_json(list(
  tail = described(tail),
  median = described(rq(energy ~ market + value, 0.5, returns)),
  weighted = described(rq(violent ~ poverty + single, 0.7, crime, weights = urban)),
  no_intercept = described(rq(energy ~ 0 + market + size, 0.8, returns)),
  pseudo_r_squared = 1 - tail$rho / rq(energy ~ 1, 0.05, returns)$rho,
  weighted_null = loss(rq(violent ~ 1, 0.7, crime, weights = urban)),
  tied = suppressWarnings(rq(wage ~ gender + union + occupation, 0.5, wages)$rho)
), "tests/estimators/quantile.json", auto_unbox = TRUE, digits = I(13), pretty = TRUE)
