# FILE lm-fit|fixest-fit|lm-test|subsets|cv: the work that regdiag does, as an R user would script it.
# Prints one number to compare.
arguments <- commandArgs(trailingOnly = TRUE)
data.table::setDTthreads(0)
data <- data.table::fread(arguments[1], data.table = FALSE)
regressors <- setdiff(names(data), "y")
model <- reformulate(regressors, "y")
n <- nrow(data)

jobs <- list(
  `lm-fit` = function() sqrt(sandwich::vcovHC(lm(model, data), "HC1")[2, 2]),
  `fixest-fit` = function() fixest::se(fixest::feols(model, data, vcov = "hetero", nthreads = 0))[[2]],
  `lm-test` = function() {
    fit <- lm(model, data)
    lmtest::resettest(fit)
    lmtest::bptest(fit)
    diag(solve(cor(data[regressors])))
    max(cooks.distance(fit))
    products <- c(sprintf("(%s)^2", paste(regressors, collapse = " + ")), sprintf("I(%s^2)", regressors))
    lmtest::bptest(fit, reformulate(products), data = data)$statistic
  },
  subsets = function() {
    rss <- summary(leaps::regsubsets(model, data, nvmax = length(regressors), really.big = TRUE))$rss
    min(n * (log(2 * pi * rss / n) + 1) + (seq_along(rss) + 1) * log(n))
  },
  # Only the subsets of the first ten regressors: 1/1024 of what regdiag scores.
  cv = function() {
    x <- as.matrix(data[regressors[1:10]])
    fold <- seq_len(n) %% 10
    min(sapply(0:1023, function(subset) {
      chosen <- cbind(1, x[, bitwAnd(subset, 2^(0:9)) > 0, drop = FALSE])
      sum(sapply(0:9, function(held) {
        slopes <- .lm.fit(chosen[fold != held, , drop = FALSE], data$y[fold != held])$coefficients
        sum((data$y[fold == held] - chosen[fold == held, , drop = FALSE] %*% slopes)^2)
      })) / n
    }))
  }
)
cat(format(jobs[[arguments[2]]](), digits = 12), "\n")
