# Writes grading.json. Run it in this folder.
rows <- read.csv("../../sample_data/labour-force.csv")
rows$event <- as.integer(factor(rows$works)) - 1
grades <- function(y, p) {
  interval <- as.numeric(pROC::ci.auc(y, p, direction = "<", quiet = TRUE))
  tenth <- cut(p, unique(quantile(p, 0:10 / 10)), include.lowest = TRUE)
  n <- as.vector(table(tenth))
  expected <- as.vector(tapply(p, tenth, sum))
  observed <- as.vector(tapply(y, tenth, sum))
  tails <- pmin(pbinom(observed, n, expected / n), pbinom(observed - 1, n, expected / n, lower.tail = FALSE))
  exact <- glm.control(epsilon = 1e-14)
  list(
    discrimination = list(
      auc = interval[2], auc_low = interval[1], auc_high = interval[3], gini = 2 * interval[2] - 1,
      ks = suppressWarnings(ks.test(p[y == 1], p[y == 0])$statistic[[1]]), brier = mean((y - p)^2)
    ),
    intercept = coef(glm(y ~ offset(qlogis(p)), binomial, control = exact))[[1]],
    slope = coef(glm(y ~ qlogis(p), binomial, control = exact))[[2]],
    groups = data.frame(rows = n, expected, observed, p_value = pmin(1, 2 * tails)),
    tests = list(
      `hosmer-lemeshow` = sum((observed - expected)^2 / (expected * (1 - expected / n))),
      spiegelhalter = sum((y - p) * (1 - 2 * p)) / sqrt(sum((1 - 2 * p)^2 * p * (1 - p)))
    )
  )
}
odd <- rows[c(TRUE, FALSE), ]
even <- rows[c(FALSE, TRUE), ]
fit <- glm(event ~ age + education, binomial("probit"), odd, control = glm.control(epsilon = 1e-14))
found <- list(fitted = grades(odd$event, fitted(fit)), new = grades(even$event, predict(fit, even, type = "response")))
jsonlite::write_json(found, "grading.json", auto_unbox = TRUE, digits = 12)
