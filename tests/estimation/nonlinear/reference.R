# Writes reference.json. Run from this folder: Rscript reference.R (needs minpack.lm and jsonlite).
wages <- read.csv("../../../sample_data/wages.csv")
wages$male <- as.numeric(wages$gender == "male")
wages$wed <- as.numeric(wages$married == "yes")
crime <- read.csv("../../../sample_data/state-crime.csv")

reference <- function(arguments, formula, data, start, at, w = rep(1, nrow(data))) {
  data$w <- w
  rough <- minpack.lm::nlsLM(formula, data, start, weights = w,
                             control = list(maxiter = 1000, maxfev = 1e5, ftol = 1e-15, ptol = 1e-15))
  fit <- nls(formula, data, coef(rough), weights = w,
             control = nls.control(maxiter = 200, tol = 1e-8, warnOnly = TRUE, nDcentral = TRUE))
  scores <- fit$m$gradient() * c(fit$m$resid())
  bread <- vcov(fit) / sigma(fit)^2
  point <- list2env(c(as.list(coef(fit)), at))
  prediction <- numericDeriv(formula[[3]], names(start), point, central = TRUE)
  gradient <- attr(prediction, "gradient")
  list(arguments = arguments, estimates = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))),
       hc0_errors = unname(sqrt(diag(bread %*% crossprod(scores) %*% bread))),
       rss = deviance(fit), df = df.residual(fit), log_likelihood = c(logLik(fit)),
       at = paste(names(at), at, sep = "=", collapse = ","), prediction = c(prediction),
       prediction_error = sqrt(c(gradient %*% vcov(fit) %*% t(gradient))))
}

worker <- list(education = 14, experience = 10, age = 30)
cases <- list(
  "exp-link" = reference(
    c("wages.csv", "wage ~ education + experience", "--model", "exp-link"),
    wage ~ exp(a + b * education + c * experience), wages, list(a = 1, b = 0.1, c = 0.01), worker),
  "exp-link, weights and offset" = reference(
    c("wages.csv", "wage ~ education + offset(experience/10)", "--model", "exp-link", "--weights", "age"),
    wage ~ exp(a + b * education) + experience / 10, wages, list(a = 1, b = 0.1), worker, wages$age),
  "logistic-link" = reference(
    c("state-crime.csv", "I(poverty/100) ~ hs_grad + single", "--model", "logistic-link"),
    poverty / 100 ~ plogis(a + b * hs_grad + c * single), crime, list(a = 3, b = -0.05, c = 0.01),
    list(hs_grad = 85, single = 25)),
  "probit-link" = reference(
    c("wages.csv", "I(married == 'yes') ~ education + experience", "--model", "probit-link"),
    wed ~ pnorm(a + b * education + c * experience), wages, list(a = -1, b = 0.1, c = 0.03), worker),
  "power" = reference(
    c("wages.csv", "wage ~ education + experience", "--model", "power", "--on", "education"),
    wage ~ a + b * education^p + c * experience, wages, list(a = 0, b = 0.1, c = 0.1, p = 2), worker),
  "box-cox" = reference(
    c("wages.csv", "wage ~ education + age", "--model", "box-cox", "--on", "education", "--weights", "age"),
    wage ~ a + b * (education^l - 1) / l + c * age, wages, list(a = 0, b = 0.1, c = 0.1, l = 2), worker, wages$age),
  "box-cox, no intercept" = reference(
    c("wages.csv", "wage ~ 0 + education + experience", "--model", "box-cox", "--on", "education"),
    wage ~ b * (education^l - 1) / l + c * experience, wages, list(b = 0.1, c = 0.1, l = 2), worker),
  "exp-regressor" = reference(
    c("wages.csv", "log(wage) ~ education + experience", "--model", "exp-regressor", "--on", "experience"),
    log(wage) ~ a + b * education + c * exp(r * experience), wages, list(a = 1, b = 0.1, c = -0.5, r = -0.1), worker),
  "exp-regressor, dummies for an intercept" = local({
    found <- reference(
      c("wages.csv", "log(wage) ~ 0 + gender + age", "--model", "exp-regressor", "--on", "age"),
      log(wage) ~ f * (1 - male) + m * male + c * exp(r * age), wages, list(f = 2, m = 2, c = -30, r = -0.2),
      list(male = 1, age = 30))
    modifyList(found, list(at = "gender=male,age=30"))
  }),
  "smooth-transition" = reference(
    c("wages.csv", "log(wage) ~ education", "--model", "smooth-transition", "--on", "age"),
    log(wage) ~ a + b * education + (c + d * education) * plogis((age - m) / s), wages,
    list(a = 1, b = 0.05, c = 0.1, d = 0.05, m = 28, s = 3), worker),
  "free-form" = reference(
    c("wages.csv", "wage ~ top * education^p * (1 - gap * exp(-r * experience))", "--start", "top=1,p=1,gap=0.5,r=0.1"),
    wage ~ top * education^p * (1 - gap * exp(-r * experience)), wages, list(top = 1, p = 1, gap = 0.5, r = 0.1), worker)
)
jsonlite::write_json(cases, "reference.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
