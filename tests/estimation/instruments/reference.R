# Writes reference.json. Run it from this folder.
suppressMessages({library(AER); library(jsonlite)})
men <- read.csv("../../../sample_data/schooling.csv")[1:600, ]
men$w <- 1 + men$age %% 3
men$g <- seq_len(nrow(men)) %% 40
men$place <- factor(men$south + 2 * men$urban)

one <- log(wage) ~ education + age + black | age + black + near_college + urban + south
absorbed <- log(wage) ~ education + black + factor(age) | black + factor(age) + near_college + urban + south
two <- log(wage) ~ education + experience + black | black + near_college + urban + south + age + I(age^2)
category <- log(wage) ~ education + black | black + place

describe <- function(fit, covariance = vcov, tests = TRUE) {
  listed <- !grepl("factor", names(coef(fit)))
  found <- list(estimate = unname(coef(fit)[listed]), std_error = unname(sqrt(diag(covariance(fit)))[listed]))
  if (tests) {
    table <- summary(fit, vcov. = covariance, diagnostics = TRUE)$diagnostics
    found$first_stage <- I(unname(table[grepl("Weak", rownames(table)), "statistic"]))
    found$wu_hausman <- table["Wu-Hausman", "statistic"]
    found$sargan <- table["Sargan", "statistic"]
  }
  found
}
hc1 <- function(fit) vcovHC(fit, type = "HC1")
plain <- ivreg(one, data = men)
delta <- deltaMethod(coef(plain), "100 * (exp(4 * education) - 1) / age", vcov. = hc1(plain))
write_json(list(
  classical = describe(plain),
  hc1 = describe(plain, hc1),
  weights = describe(ivreg(one, data = men, weights = w), tests = FALSE),
  cluster = describe(plain, function(fit) vcovCL(fit, men$g, type = "HC1")),
  hac = describe(plain, function(fit) NeweyWest(fit, lag = 3, prewhite = FALSE, adjust = TRUE)),
  absorbed = describe(ivreg(absorbed, data = men)),
  two = describe(ivreg(two, data = men)),
  category = describe(ivreg(category, data = men)),
  prediction = sum(c(1, 16, 30, 1) * coef(plain)),
  prediction_error = sqrt(drop(c(1, 16, 30, 1) %*% vcov(plain) %*% c(1, 16, 30, 1))),
  delta = c(delta$Estimate, delta$SE)
), "reference.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
