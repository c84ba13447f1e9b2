# Writes inference.json. Run from this folder (needs sandwich, survey and jsonlite).
suppressMessages({library(sandwich); library(survey)})
panel <- read.csv("../../sample_data/wage-panel.csv")
schooling <- read.csv("../../sample_data/schooling.csv")

# The restricted wild bootstrap by refitting, with every set of signs.
few <- subset(panel, person %in% sort(unique(person))[1:10])
signs <- as.matrix(expand.grid(rep(list(c(-1, 1)), 10)))[, as.integer(factor(few$person))]
wild <- function(text, w, null = 0) {
  X <- model.matrix(as.formula(text), few) * sqrt(w)
  y <- few$log_wage * sqrt(w) - null * X[, "union"]
  restricted <- lm.fit(X[, colnames(X) != "union"], y)
  weights <- solve(crossprod(X), t(X))["union", ]
  t_of <- function(y) sum(weights * y) / sqrt(sum(rowsum(weights * lm.fit(X, y)$residuals, few$person)^2))
  draws <- apply(signs, 1, function(v) t_of(restricted$fitted.values + v * restricted$residuals))
  mean(abs(draws) >= abs(t_of(y)) * (1 - 1e-9))
}
effects <- "~ union + married + factor(person) + factor(year)"
out <- list(wild = list(pooled = wild("~ union + married", 1),
                        absorbed = wild(effects, few$education), at_a_tenth = wild("~ union + married", 1, 0.1)))

# A policy for one person: each other person's change in residuals is a placebo.
people <- subset(panel, person %in% sort(unique(person))[1:45])
people$law <- people$person == 13 & people$year >= 1984
fit <- lm(log_wage ~ law + factor(person) + factor(year), people)
means <- tapply(resid(fit), list(people$person, people$year >= 1984), mean)
changes <- (means[, 2] - means[, 1])[-1]
b <- coef(fit)[["lawTRUE"]]
out$placebo <- list(limits = b - rev(range(changes)),
                    p_value = 2 * (1 + min(sum(changes >= b), sum(changes <= b))) / 45)

# Clusters are numbered afresh in each stratum, and the filter empties some.
panel <- transform(panel, stratum = person %% 5, psu = person %% 23 %% 6, w = 1 + education / 7)
survey <- function(ids, text, family) {
  design <- subset(svydesign(ids, strata = ~stratum, weights = ~w, data = panel, nest = TRUE), psu != 2 | stratum > 2)
  unname(SE(svyglm(as.formula(text), design, family = family, control = list(epsilon = 1e-13))))
}
out$survey <- list(rows = survey(~1, "log_wage ~ union + married", gaussian()),
                   clusters = survey(~psu, "log_wage ~ union + married", gaussian()),
                   logit = survey(~psu, "union ~ log_wage + married", quasibinomial()))

Z <- resid(lm(cbind(near_college, near_junior_college) ~ experience + black, schooling))
first <- lm(education ~ experience + black + Z, schooling)
out$effective_f <- drop(coef(first)[4:5] %*% crossprod(Z) %*% coef(first)[4:5]) /
  sum(diag(vcovHC(first, "HC1")[4:5, 4:5] %*% crossprod(Z)))
out$first_stage_f <- anova(lm(education ~ experience + black, schooling), first)$F[2]
writeLines(jsonlite::toJSON(out, digits = I(12), auto_unbox = TRUE, pretty = TRUE), "inference.json")
