# Writes families.json. Run from this folder (needs sandwich, splines, AER and jsonlite).
suppressMessages({library(sandwich); library(splines); library(AER)})
labour <- read.csv("../../sample_data/labour-force.csv", stringsAsFactors = TRUE)
visits <- read.csv("../../sample_data/doctor-visits.csv", stringsAsFactors = TRUE)
panel <- read.csv("../../sample_data/wage-panel.csv")
control <- glm.control(1e-15, 200)
cases <- list()

# By central differences: in the column for the effect, and in the coefficients for its gradient.
marginal <- function(fit, data, V, name, level = NULL) {
  design <- function(value) model.matrix(delete.response(terms(fit)), replace(data, name, list(value)), xlev = fit$xlevels)
  x <- data[[name]]
  if (is.null(level)) ends <- list(x - 1e-4, x + 1e-4)
  else ends <- lapply(c(if (is.factor(x)) levels(x)[1] else 0, level), function(each) replace(x, TRUE, each))
  X <- lapply(ends, design)
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  effect <- function(b) weighted.mean(fit$family$linkinv(X[[2]] %*% b + offset) - fit$family$linkinv(X[[1]] %*% b + offset),
                                      fit$prior.weights) / if (is.null(level)) 2e-4 else 1
  steps <- diag(1e-3 * sqrt(diag(V)))
  gradient <- apply(steps, 1, function(h) (effect(coef(fit) + h) - effect(coef(fit) - h)) / (2 * sum(h)))
  c(effect(coef(fit)), sqrt(drop(gradient %*% V %*% gradient)))
}
wald <- function(fit, V, last) {
  tested <- tail(seq_along(coef(fit)), last)
  drop(coef(fit)[tested] %*% solve(V[tested, tested], coef(fit)[tested]))
}
add <- function(name, arguments, fit, covariance = vcov, df = Inf, effects = list(), listed = TRUE) {
  V <- covariance(fit)
  se <- sqrt(diag(V))
  columns <- list(estimate = coef(fit), std_error = se, p_value = 2 * pt(-abs(coef(fit) / se), df))
  summary <- list(deviance = deviance(fit), null_deviance = fit$null.deviance, aic = AIC(fit))
  if (fit$family$family == "binomial") {
    w <- fit$prior.weights
    gaps <- outer(round(predict(fit)[fit$y == 1], 10), round(predict(fit)[fit$y == 0], 10), "-")
    summary$auc <- weighted.mean((sign(gaps) + 1) / 2, outer(w[fit$y == 1], w[fit$y == 0]))
  }
  data <- cbind(fit$data, eta = predict(fit))
  wider <- update(fit, . ~ . + I(eta^2) + I(eta^3), data = data)
  cases[[name]] <<- list(
    arguments = arguments, coefficients = lapply(columns, function(x) I(unname(x[listed]))), summary = summary,
    effects = lapply(effects, function(each) marginal(fit, fit$data, V, each[[1]], if (length(each) > 1) each[[2]])),
    reset = wald(wider, covariance(wider), 2) / if (is.finite(df)) 2 else 1)
}

text <- "works ~ log(age) + poly(experience, 2) + ns(other_income, df = 3) + scale(education) * city"
fit <- glm(works ~ log(age) + poly(experience, 2) + ns(other_income, df = 3) + scale(education) * city, binomial, labour, control = control)
effects <- list(age = "age", experience = "experience", other_income = "other_income", education = "education", "city[yes]" = list("city", "yes"))
add("logit", c("labour-force.csv", text, "--family", "logit"), fit, effects = effects)
cases$logit$reset <- NULL  # update() would put the powers before the interaction

text <- "works ~ education + young_children + city"
given <- c("labour-force.csv", text, "--family")
fit <- glm(as.formula(text), binomial("probit"), labour, weights = age, control = control)
add("probit, weights, hc3", c(given, "probit", "--weights", "age", "--cov", "hc3"), fit, function(m) vcovHC(m, "HC3"),
    effects = list(education = "education", "city[yes]" = list("city", "yes")))
fit <- glm(as.formula(text), binomial, labour, control = control)
add("logit, hac", c(given, "logit", "--cov", "hac", "--hac-lags", "3"), fit, function(m) NeweyWest(m, 3, prewhite = FALSE, adjust = TRUE))
rows <- order(-cooks.distance(fit))[1]
cases$influence <- list(arguments = c(given, "logit"), row = list(
  row = rows, leverage = hatvalues(fit)[[rows]], standardized = rstandard(fit)[[rows]], studentized = rstudent(fit)[[rows]],
  cooks_distance = cooks.distance(fit)[[rows]]))
wider <- update(fit, . ~ . + age + experience)
cases$added <- list(arguments = c(given, "logit", "--add", "age + experience"), statistic = wald(wider, vcov(wider), 2))

text <- "union ~ education + married + offset(experience / 10)"
fit <- glm(as.formula(text), binomial, panel, control = control)
add("logit, offset, clusters", c("wage-panel.csv", text, "--family", "logit", "--cluster", "person"), fit,
    function(m) vcovCL(m, panel$person, type = "HC1"), 544, list(married = list("married", 1)))

text <- "visits ~ diseases + health + offset(log(1 + coinsurance / 100))"
fit <- glm(as.formula(text), poisson, visits, control = control)
add("poisson", c("doctor-visits.csv", text, "--family", "poisson"), fit, function(m) vcovHC(m, "HC1"),
    effects = list(diseases = "diseases", "health[poor]" = list("health", "poor")))
cases$dispersion <- list(arguments = c(cases$poisson$arguments, "--test", "dispersion"),
                         statistic = unname(dispersiontest(fit, trafo = 2)$statistic))
fit <- glm(visits ~ diseases + limitation + health + factor(coinsurance), poisson, visits, control = control)
add("poisson, absorbed", c("doctor-visits.csv", "visits ~ diseases + limitation", "--family", "poisson", "--absorb", "health + coinsurance"),
    fit, function(m) vcovHC(m, "HC1"), listed = 2:3, effects = list(diseases = "diseases"))
fit <- glm(visits ~ diseases + deductible + I(diseases * deductible) + health, poisson, visits, control = control)
add("poisson, absorbed, a change", c("doctor-visits.csv", "visits ~ diseases * deductible", "--family", "poisson", "--absorb", "health"),
    fit, function(m) vcovHC(m, "HC1"), listed = 2:4, effects = list(diseases = "diseases", deductible = list("deductible", 1)))

line <- function(name) sprintf('"%s": %s', name, jsonlite::toJSON(cases[[name]], digits = I(13), auto_unbox = TRUE))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "families.json")
