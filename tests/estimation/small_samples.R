# Writes small_samples.json. Run from this folder (needs sandwich, clubSandwich, plm, nlme and jsonlite).
suppressMessages({library(sandwich); library(clubSandwich); library(plm); library(nlme)})
wages <- read.csv("../../sample_data/wages.csv")
macro <- read.csv("../../sample_data/us-macro.csv")
panel <- read.csv("../../sample_data/wage-panel.csv")
cases <- list()
add <- function(name, arguments, b, V, df, ...) {
  se <- sqrt(diag(as.matrix(V)))
  columns <- list(estimate = b, std_error = se, p_value = 2 * pt(-abs(b / se), df), conf_low = b - qt(0.975, df) * se)
  cases[[name]] <<- list(arguments = arguments, coefficients = lapply(columns, function(x) I(unname(x))), ...)
}
htz <- function(fit, V, tested) with(Wald_test(fit, constrain_zero(tested), V), list(statistic = Fstat, p_value = p_val))

# Clusters of very unequal sizes, some smaller than the number of coefficients.
text <- "log(wage) ~ experience + gender + union"
for (name in c("ols", "wls")) {
  root <- if (name == "ols") 1 else sqrt(wages$age)
  X <- model.matrix(as.formula(text), wages) * root
  y <- log(wages$wage) * root
  fit <- lm(y ~ 0 + X)  # lm(weights =) gives another CR2, whose adjustment is not that of these rows
  given <- c("wages.csv", text, "--cluster", "education", if (name == "wls") c("--weights", "age"))
  V <- vcovCR(fit, wages$education, "CR2")
  add(paste(name, "cr2"), c(given, "--cov", "cr2"), coef(fit), V, coef_test(fit, V)$df_Satt, overall = htz(fit, V, 2:4))
  shifts <- sapply(unique(wages$education), function(g) coef(lm(y ~ 0 + X, subset = wages$education != g)) - coef(fit))
  G <- ncol(shifts)
  add(paste(name, "cr3"), c(given, "--cov", "cr3"), coef(fit), tcrossprod(shifts) * (G - 1) / G, G - 1)
}
fit <- lm(log(wage) ~ experience + gender + union + married + I(experience^2), wages)
cases$"added cr2" <- list(arguments = c(cases$"ols cr2"$arguments, "--add", "married + I(experience^2)"),
                          test = htz(fit, vcovCR(fit, wages$education, "CR2"), 5:6))

cosines <- function(scores, fit) {
  n <- nrow(scores)
  nu <- floor(0.4 * n^(2 / 3))
  L <- sqrt(2 / n) * cos(pi * outer(1:nu, 1:n - 0.5) / n) %*% scores
  inverse <- solve(crossprod(model.matrix(fit)))
  list(V = inverse %*% crossprod(L) %*% inverse * n / nu, nu = nu)
}
text <- "log(realcons) ~ log(realdpi) + unemp"
series <- c("us-macro.csv", text, "--time", "quarter")
fit <- lm(as.formula(text), macro)
with(cosines(estfun(fit), fit), {
  f <- drop(coef(fit)[-1] %*% solve(V[-1, -1], coef(fit)[-1])) / 2 * (nu - 1) / nu
  add("ewc", c(series, "--cov", "ewc"), coef(fit), V, nu, overall = list(statistic = f, p_value = pf(f, 2, nu - 1, lower.tail = FALSE)))
})

text <- "log_wage ~ union + married"
pooled <- plm(as.formula(text), subset(panel, year > 1980 | union == 1), index = c("person", "year"), model = "pooling")
given <- c("wage-panel.csv", text, "--unit", "person", "--time", "year", "--where", "year > 1980 | union == 1")
add("driscoll-kraay", c(given, "--cov", "hac"), coef(pooled), vcovSCC(pooled, type = "sss", maxlag = 2), 7)

# Generalised least squares at the fixed point of rho, which is taken from the pairs of consecutive periods.
prais <- function(name, arguments, text, data) {
  rho <- 0
  repeat {
    fit <- gls(as.formula(text), data, correlation = corAR1(rho, ~ t | unit, fixed = TRUE), method = "ML")
    e <- c(resid(fit))
    later <- which(diff(data$t) == 1 & diff(data$unit) == 0) + 1
    before <- rho
    rho <- sum(e[later] * e[later - 1]) / sum(e[later - 1]^2)
    if (abs(rho - before) < 1e-12) break
  }
  add(name, c(arguments, "--ar1"), coef(fit), vcov(fit), nrow(data) - length(coef(fit)), rho = rho, log_likelihood = c(logLik(fit)))
}
macro <- transform(macro, t = seq_along(unemp), unit = 1)
text <- "tbilrate ~ unemp + log(m1)"
series <- c("us-macro.csv", text, "--time", "quarter")
prais("ar1", series, text, macro)
prais("ar1, no intercept", replace(series, 2, "tbilrate ~ 0 + unemp"), "tbilrate ~ 0 + unemp", macro)
prais("ar1, gaps", c(series, "--where", "unemp < 5.5 | unemp > 5.8"), text, subset(macro, unemp < 5.5 | unemp > 5.8))
text <- "log_wage ~ union + married"
prais("ar1, panel", c("wage-panel.csv", text, "--unit", "person", "--time", "year", "--cov", "classical", "--where", "person < 900 & year != 1983"),
      text, transform(subset(panel, person < 900 & year != 1983), t = year, unit = person))

squares <- lm(log(resid(lm(wage ~ education, wages))^2) ~ education, wages)
cases$skedastic <- list(arguments = c("wages.csv", "wage ~ education", "--fgls", "log"),
                        std_error = unname(sqrt(diag(vcovHC(squares, "HC1")))))

line <- function(name) sprintf('"%s": %s', name, jsonlite::toJSON(cases[[name]], digits = I(13), auto_unbox = TRUE))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "small_samples.json")
