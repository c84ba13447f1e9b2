# Writes reference.json. Run from this folder: Rscript reference.R (needs sandwich and jsonlite).
library(sandwich)
library(splines)
wages <- read.csv("../../sample_data/wages.csv")
new <- data.frame(education = c(12, 16, 30, 8), experience = c(10, 2.5, 70, 40), age = c(28, 24, 90, 54),
                  gender = c("female", "male", "male", "female"))

reference <- function(text, arguments = NULL, w = rep(1, 534), new_w = rep(1, 4), covariance = NULL, df = NULL,
                      level = 0.95, empirical = FALSE, base = NULL) {
  fit <- lm(as.formula(text), cbind(wages, w), weights = w)
  if (is.null(df)) df <- df.residual(fit)
  plain <- suppressWarnings(predict(fit, new, se.fit = TRUE))
  error <- plain$se.fit
  if (!is.null(covariance)) {
    X <- model.matrix(delete.response(terms(fit)), new, xlev = fit$xlevels)
    error <- sqrt(diag(X %*% covariance(fit) %*% t(X)))
  }
  forecast <- sqrt(error^2 + sigma(fit)^2 / new_w)
  t <- qt((1 + level) / 2, df)
  j <- floor(535 * (1 - level) / 2 + 1e-9)
  ends <- if (empirical) sort(rstudent(fit))[c(j, 535 - j)] else c(-t, t)
  found <- list(prediction = plain$fit, std_error = error, conf_low = plain$fit - t * error, conf_high = plain$fit + t * error,
                forecast_std_error = forecast, forecast_low = plain$fit + ends[1] * forecast,
                forecast_high = plain$fit + ends[2] * forecast,
                extrapolation = (plain$se.fit / sigma(fit))^2 > max(hatvalues(fit) / w))
  if (is.null(covariance) && !empirical) {
    own <- suppressWarnings(predict(fit, new, interval = "prediction", weights = new_w, level = level))
    stopifnot(all.equal(own[, "lwr"], found$forecast_low))
  }
  if (!is.null(base)) {
    smearing <- sapply(new_w, function(each) mean(base^(residuals(fit) * sqrt(w / each))))
    found <- c(found, list(original_median = base^plain$fit, original_mean = base^plain$fit * smearing,
                           original_low = base^found$forecast_low, original_high = base^found$forecast_high))
  }
  list(fit = c("wages.csv", text, arguments), predictions = lapply(found, unname),
       options = c("--level", level, "--interval", if (empirical) "empirical" else "normal"))
}

fgls <- function(text, form, z, arguments = NULL, ...) {
  squares <- residuals(lm(as.formula(text), wages))^2
  variance <- lm(update(z, target ~ .), cbind(wages, target = if (form == "log") log(squares) else squares))
  weights <- function(rows) 1 / if (form == "log") exp(predict(variance, rows)) else pmax(predict(variance, rows), mean(squares) / 10)
  reference(text, c("--fgls", form, arguments), weights(wages), weights(new), function(fit) vcovHC(fit, "HC1"), ...)
}

level <- "wage ~ education + experience + gender"
logged <- "log(wage) ~ education + experience + gender"
all <- ~ education + experience + gender
by_age <- c("--weights", "age")
cases <- list(
  ols = reference(level),
  "80%" = reference(level, level = 0.8),
  hc3 = reference(level, c("--cov", "hc3"), covariance = function(fit) vcovHC(fit, "HC3")),
  cluster = reference(level, c("--cluster", "occupation"), covariance = function(fit) vcovCL(fit, wages$occupation, type = "HC1"), df = 5),
  wls = reference(level, by_age, wages$age, new$age),
  "no intercept" = reference("wage ~ 0 + education + gender:experience"),
  offset = reference("wage ~ education + offset(age/10)"),
  aliased = reference("wage ~ education + age + I(age - education) + gender"),
  splines = reference("wage ~ poly(education, 2) * gender + ns(experience, df = 3) + bs(age, df = 4)"),
  "fgls log" = fgls(level, "log", all),
  "fgls linear" = fgls(level, "linear", all),
  "fgls skedastic" = fgls(level, "log", ~ log(age), c("--skedastic", "log(age)")),
  empirical = reference(level, empirical = TRUE),
  "empirical wls" = reference(level, by_age, wages$age, new$age, level = 0.9, empirical = TRUE),
  "empirical fgls" = fgls(level, "log", all, empirical = TRUE),
  log = reference(logged, base = exp(1)),
  log10 = reference("log10(wage) ~ education", base = 10),
  "log to a base" = reference("log(wage, 3) ~ education", base = 3),
  "log wls" = reference(logged, by_age, wages$age, new$age, base = exp(1)),
  "log fgls empirical" = fgls(logged, "log", all, empirical = TRUE, base = exp(1))
)
line <- function(name) sprintf('"%s": %s', name, jsonlite::toJSON(cases[[name]], digits = I(13)))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "reference.json")
write.csv(new, "new.csv", row.names = FALSE, quote = FALSE)
