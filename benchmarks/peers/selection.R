# FILE subsets|backward|cv|loo: a search as an R user would script it. Prints the best score.
arguments <- commandArgs(trailingOnly = TRUE)
data <- data.table::fread(arguments[1], data.table = FALSE)
x <- as.matrix(data[setdiff(names(data), "y")])
y <- data$y
n <- length(y)

bic_by_size <- function(method) {
  rss <- leaps::regsubsets(x, y, nvmax = ncol(x), method = method, really.big = TRUE)$ress[, 1]
  n * (log(2 * pi * rss / n) + 1) + seq_along(rss) * log(n)
}

# Only the subsets of the first ten regressors.
least_over_subsets <- function(squared_errors) {
  min(sapply(0:1023, function(subset) squared_errors(cbind(1, x[, which(bitwAnd(subset, 2^(0:9)) > 0)])))) / n
}

score <- switch(arguments[2],
  subsets = min(bic_by_size("exhaustive")),
  backward = {
    path <- rev(bic_by_size("backward"))
    path[which(diff(c(path, Inf)) > 0)[1]]
  },
  cv = least_over_subsets(function(chosen) {
    sum(sapply(split(seq_len(n), seq_len(n) %% 10), function(held) {
      slopes <- .lm.fit(chosen[-held, , drop = FALSE], y[-held])$coefficients
      sum((y[held] - chosen[held, , drop = FALSE] %*% slopes)^2)
    }))
  }),
  loo = least_over_subsets(function(chosen) {
    factored <- qr(chosen)
    sum((qr.resid(factored, y) / (1 - rowSums(qr.Q(factored)^2)))^2)
  })
)
cat(format(score, digits = 15), "\n")
