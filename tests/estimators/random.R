# Writes random.json. From the project's root: Rscript tests/estimators/random.R
suppressMessages({library(lme4); library(sandwich); library(lmtest)})

panel <- read.csv("sample_data/wage-panel.csv")
uneven <- subset(panel, year - 1980 <= person %% 8)
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))

described <- function(fit) list(
  estimate = I(unname(fixef(fit))), std_error = I(unname(sqrt(diag(as.matrix(vcov(fit)))))),
  std_dev = unname(attr(VarCorr(fit)$person, "stddev")), residual_std_dev = sigma(fit), fitted = unname(fitted(fit)[1:12]))
main <- lmer(log_wage ~ education + experience + union + (1 | person), uneven, control = tight)

# The sandwich and Mundlak's test, on rows that are quasi-demeaned by hand
share <- 1 - 1 / sqrt(1 + getME(main, "theta")^2 * ave(uneven$year, uneven$person, FUN = length))
less <- function(x) apply(as.matrix(x), 2, function(column) column - share * ave(column, uneven$person))
y <- less(uneven$log_wage); x <- less(model.matrix(main))
means <- less(cbind(ave(uneven$experience, uneven$person), ave(uneven$union, uneven$person)))
plain <- lm(y ~ 0 + x); by_person <- function(fit) vcovCL(fit, uneven$person, type = "HC1")

jsonlite::write_json(list(
  uneven = described(main),
  weighted = described(lmer(log_wage ~ union + (1 | person), uneven, weights = experience + 1, control = tight)),
  no_intercept = described(lmer(log_wage ~ 0 + education + union + (1 | person), uneven, control = tight)),
  clustered = unname(sqrt(diag(by_person(plain)))),
  mundlak = waldtest(plain, lm(y ~ 0 + x + means), vcov = by_person)$F[2],
  married = waldtest(plain, lm(y ~ 0 + x + less(uneven$married)))$F[2]
), "tests/estimators/random.json", auto_unbox = TRUE, digits = I(13), pretty = TRUE)
