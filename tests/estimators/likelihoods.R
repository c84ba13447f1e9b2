# Writes likelihoods.json. Run from this folder (needs MASS, AER, sandwich and jsonlite).
suppressMessages({library(MASS); library(AER); library(sandwich)})
visits <- read.csv("../../sample_data/doctor-visits.csv", stringsAsFactors = TRUE)
labour <- read.csv("../../sample_data/labour-force.csv", stringsAsFactors = TRUE)
control <- glm.control(1e-14, 200)
cases <- list()

# `of` maps the parameters to a number. Its error is the delta method's, by central differences.
delta <- function(of, p, V) {
  gradient <- apply(diag(1e-3 * sqrt(diag(V))), 1, function(h) (of(p + h) - of(p - h)) / (2 * sum(h)))
  c(of(p), sqrt(drop(gradient %*% V %*% gradient)))
}
# `mean` maps a design matrix and the parameters to the response's mean. The effect is that of the second column.
add <- function(name, arguments, fit, V, summary, X, mean, w = rep(1, nrow(X)), p = coef(fit), ...) {
  nudged <- function(by) {X[, 2] <- X[, 2] + by; X}
  effect <- function(p) weighted.mean(mean(nudged(1e-4), p) - mean(nudged(-1e-4), p), w) / 2e-4
  cases[[name]] <<- list(
    arguments = arguments, estimate = unname(coef(fit)), std_error = unname(sqrt(diag(V))[seq_len(ncol(X))]),
    summary = summary, effect = delta(effect, p, V), first_mean = delta(function(p) mean(X, p)[1], p, V), ...)
}

negbin <- function(name, arguments, fit, V) {
  w <- fit$prior.weights
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  summary <- list(theta = fit$theta, log_likelihood = fit$twologlik / 2, aic = fit$aic, deviance = deviance(fit),
                  zeros = list(observed = sum(w[fit$y == 0]), expected = sum(w * dnbinom(0, fit$theta, mu = fitted(fit)))))
  add(name, c("doctor-visits.csv", arguments, "--family", "negbin"), fit, V, summary, model.matrix(fit),
      function(X, p) exp(X %*% p + offset), w, first_limits = qnbinom(c(0.025, 0.975), fit$theta, mu = fitted(fit)[1]))
}
fit <- glm.nb(visits ~ diseases + health, visits, control = control)
negbin("negbin", "visits ~ diseases + health", fit, vcovHC(fit, "HC1"))
row <- order(-cooks.distance(fit))[1]
cases$negbin$row <- list(row = row, leverage = hatvalues(fit)[[row]], cooks_distance = cooks.distance(fit)[[row]])
fit <- glm.nb(visits ~ diseases + offset(coinsurance / 100), visits, weights = coinsurance, subset = coinsurance > 0, control = control)
negbin("negbin, weights, offset", c("visits ~ diseases + offset(coinsurance / 100)", "--weights", "coinsurance", "--cov", "classical"), fit, vcov(fit))
cases$`negbin, weights, offset`$first_limits <- cases$`negbin, weights, offset`$first_mean <- NULL

censored <- function(name, arguments, left, right, covariance, w = rep(1, nrow(labour))) {
  y <- pmin(pmax(labour$experience, left), right)
  fit <- tobit(y ~ education + age + city, left, right, data = cbind(labour, y, w), weights = w, control = survreg.control(rel.tolerance = 1e-13))
  X <- model.matrix(~ education + age + city, labour)
  mean <- function(X, p) {
    eta <- X %*% head(p, -1); s <- exp(tail(p, 1)); ends <- pmin(pmax(c(left, right), -1e3), 1e3)
    a <- (ends[1] - eta) / s; b <- (ends[2] - eta) / s
    ends[1] * pnorm(a) + ends[2] * pnorm(-b) + eta * (pnorm(b) - pnorm(a)) + s * (dnorm(a) - dnorm(b))
  }
  summary <- list(sigma = fit$scale, log_likelihood = fit$loglik[2], aic = AIC(fit), censored = sum(y %in% c(left, right)))
  add(name, c("labour-force.csv", "experience ~ education + age + city", "--family", "tobit", arguments), fit,
      covariance(fit), summary, X, mean, w, c(coef(fit), log(fit$scale)))
}
censored("tobit", c(), 0, Inf, vcov)
censored("tobit, both, hc0", c("--lower", "3", "--upper", "15", "--cov", "hc0"), 3, 15, sandwich)
censored("tobit, upper, weights", c("--upper", "12", "--weights", "education"), -Inf, 12, vcov, labour$education)
censored("tobit, clusters", c("--lower", "5", "--cluster", "age"), 5, Inf,
         function(fit) vcovCL(fit, labour$age, type = "HC0") * 752 / 749)

# Experience is years worked, out of those since the age of 14.
labour$years <- pmax(labour$age - 14, labour$experience)
labour$share <- labour$experience / labour$years
shares <- function(name, arguments, fit, V, summary = list(deviance = deviance(fit), null_deviance = fit$null.deviance)) {
  if (fit$family$family == "binomial") summary <- c(summary, log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit))
  add(name, c("shares", arguments), fit, V, summary, model.matrix(fit), function(X, p) fit$family$linkinv(X %*% p),
      fit$prior.weights)
  row <- order(-cooks.distance(fit))[1]
  cases[[name]]$row <<- list(row = row, leverage = hatvalues(fit)[[row]], cooks_distance = cooks.distance(fit)[[row]],
                             standardized = rstandard(fit)[[row]])
}
trials <- c("experience ~ education + city", "--trials", "years", "--family")
fit <- glm(cbind(experience, years - experience) ~ education + city, binomial, labour, control = control)
shares("trials", c(trials, "logit"), fit, vcovHC(fit, "HC1"))
fit <- glm(cbind(experience, years - experience) ~ education + city, binomial("probit"), labour, weights = age, control = control)
shares("trials, probit, weights", c(trials, "probit", "--weights", "age", "--cov", "classical"), fit, vcov(fit))
fit <- glm(share ~ education + city, quasibinomial("probit"), labour, control = control)
shares("fractions", c("share ~ education + city", "--family", "probit"), fit, vcovHC(fit, "HC1"))
fit <- glm(share ~ education + city, quasibinomial, labour, weights = age, control = control)
shares("fractions, classical", c("share ~ education + city", "--family", "logit", "--weights", "age", "--cov", "classical"), fit, vcov(fit))

line <- function(name) sprintf('"%s": %s', name, jsonlite::toJSON(cases[[name]], digits = I(13), auto_unbox = TRUE))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "likelihoods.json")
