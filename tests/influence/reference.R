# Rscript tests/influence/reference.R, from the project's root, renews reference.json and data/.
# hbk is Hawkins, Bradu and Kass's (1984) artificial set. The phone calls are from the Belgian Statistical Survey, in
# Rousseeuw and Leroy (1987). The stack loss is Brownlee's (1965).
library(robustbase)
here <- "tests/influence/"
write.csv(hbk, paste0(here, "data/hbk.csv"), row.names = FALSE, quote = FALSE)
write.csv(telef, paste0(here, "data/phones.csv"), row.names = FALSE, quote = FALSE)
write.csv(setNames(stackloss, c("air", "temp", "acid", "loss")), paste0(here, "data/stack-loss.csv"),
          row.names = FALSE, quote = FALSE)

resistant <- function(file, formula, weights = NULL) {
  rows <- read.csv(file)
  rows$w <- if (is.null(weights)) 1 else rows[[weights]]
  set.seed(1)
  control <- lmrob.control(refine.tol = 1e-11, rel.tol = 1e-11, k.max = 5000, max.it = 5000, nResample = 2000,
                           best.r.s = 20)
  fit <- if (is.null(weights)) lmrob(as.formula(formula), rows, control = control) else
    lmrob(as.formula(formula), rows, weights = w, control = control)
  list(file = file, formula = formula, weights = weights, estimate = I(unname(coef(fit))),
       std_error = I(unname(sqrt(diag(vcov(fit))))), scale = fit$scale, r_squared = summary(fit)$r.squared,
       rejected = I(unname(which(fit$rweights == 0))))
}

cases <- list(
  stars = resistant("sample_data/stars.csv", "log_light ~ log_temperature"),
  hbk = resistant(paste0(here, "data/hbk.csv"), "Y ~ X1 + X2 + X3"),
  phones = resistant(paste0(here, "data/phones.csv"), "Calls ~ Year"),
  stack_loss = resistant(paste0(here, "data/stack-loss.csv"), "loss ~ air + temp + acid"),
  categories = resistant("sample_data/wages.csv", "wage ~ education + age + occupation + gender"),
  weights = resistant("sample_data/wages.csv", "wage ~ education + experience", "age"),
  no_intercept = resistant("sample_data/state-crime.csv", "murder ~ 0 + poverty + single"),
  beyond_the_pilot = resistant("sample_data/wage-panel.csv", "log_wage ~ education + experience + union")
)
jsonlite::write_json(cases, paste0(here, "reference.json"), auto_unbox = TRUE, digits = 10, pretty = TRUE, null = "null")
