# Writes jobs.csv and reference.json. Run from this folder (needs sandwich, lmtest, plm and jsonlite).
suppressMessages({library(sandwich); library(lmtest); library(plm)})
set.seed(13)

# Workers move among the plants of their own island, so there are two connected sets. Some years are missing.
jobs <- expand.grid(year = 2001:2008, worker = 1:36)
jobs$island <- ifelse(jobs$worker <= 20, "north", "south")
jobs$plant <- sample(4, nrow(jobs), TRUE) + 4 * (jobs$island == "south")
jobs$team <- jobs$worker %% 9
jobs$hours <- rpois(nrow(jobs), 30 + jobs$worker %% 5)
jobs$load <- round(rnorm(nrow(jobs)) + jobs$plant / 3, 3)
jobs$w <- round(runif(nrow(jobs), 0.2, 4), 2)
jobs$pay <- round(2 * jobs$hours + 5 * jobs$load + jobs$worker %% 7 * 4 + jobs$plant + rt(nrow(jobs), 5) * 6)
jobs <- jobs[sort(sample(nrow(jobs), 250)), ]
write.csv(jobs, "jobs.csv", row.names = FALSE, quote = FALSE)

listed <- c("hours", "load")
with_dummies <- function(terms, weights = NULL) {
  dummies <- lapply(strsplit(terms, ":"), function(names) model.matrix(~ 0 + interaction(jobs[names], drop = TRUE)))
  D <- do.call(cbind, dummies)
  D <- D[, with(qr(D), pivot[seq_len(rank)])]
  lm(pay ~ hours + load + D[, -1], jobs, weights = weights)
}
fits <- list()
for (terms in list("worker", c("worker", "plant"), c("year", "worker", "plant"), c("island:year", "worker"),
                   c("island", "plant", "year"))) for (weighted in c(FALSE, TRUE)) {
  weights <- if (weighted) jobs$w
  fit <- with_dummies(terms, weights)
  D <- model.matrix(fit)[, -(2:3)]
  effects_only <- lm(jobs$pay ~ 0 + D, weights = weights)
  errors <- function(V) unname(sqrt(diag(V))[listed])
  fits[[length(fits) + 1]] <- list(
    absorb = paste(terms, collapse = " + "), weighted = weighted, rank = fit$rank, estimates = unname(coef(fit)[listed]),
    classical = errors(vcov(fit)), hc1 = errors(vcovHC(fit, "HC1")), hc3 = errors(vcovHC(fit, "HC3")),
    r_squared = summary(fit)$r.squared, adj_r_squared = summary(fit)$adj.r.squared, sigma = sigma(fit),
    within_r_squared = 1 - deviance(fit) / deviance(effects_only), f_statistic = anova(effects_only, lm(jobs$pay ~ 0 + model.matrix(fit), weights = weights))$F[2],
    leverages = unname(hatvalues(fit))[1:12], cooks_distances = unname(cooks.distance(fit))[1:12])
}

# The factor (n - 1)/(n - k) leaves out the effects that are nested in the clusters, as fixest's does.
clustered <- function(terms, cluster, k) {
  V <- vcovCL(with_dummies(terms), jobs[[cluster]], type = "HC0") * (nrow(jobs) - 1) / (nrow(jobs) - k)
  list(absorb = paste(terms, collapse = " + "), cluster = cluster, errors = unname(sqrt(diag(V))[listed]))
}
clusters <- list(clustered("worker", "team", 2 + 1), clustered(c("worker", "plant"), "worker", 2 + 8),
                 clustered(c("worker", "plant"), "year", 2 + 36 + 8 - 2), clustered(c("worker", "team"), "team", 2 + 1))

fit <- with_dummies(c("worker", "plant"))
result <- function(test) list(statistic = unname(test$statistic), p_value = test$p.value)
diagnostics <- list(reset = result(resettest(fit)), `breusch-pagan` = result(bptest(fit, ~ hours + load, data = jobs)),
                    `breusch-godfrey` = result(bgtest(fit, 2)))
within <- resid(lm(cbind(hours, load) ~ factor(worker) + factor(plant), jobs))

panel <- pdata.frame(jobs, c("worker", "year"))
pooled <- plm(pay ~ hours + load, panel, model = "pooling")
fixed <- plm(pay ~ hours + load, panel, model = "within")
means <- lm(pay ~ hours + load + ave(hours, worker) + ave(load, worker), jobs)
mundlak <- waldtest(means, lm(pay ~ hours + load, jobs), vcov = vcovCL(means, jobs$worker, type = "HC1"))$F[2]
wooldridge <- function(X) {
  key <- jobs$worker * 1e4 + jobs$year
  before <- match(key - 1, key)
  e <- resid(lm(I(jobs$pay - jobs$pay[before]) ~ 0 + I(X - X[before, ]), na.action = na.exclude))
  rows <- which(!is.na(e + e[before]))
  second <- lm(e[rows] ~ 0 + e[before][rows])
  c((coef(second) + 0.5)^2 / vcovCL(second, jobs$worker[rows], type = "HC1"))
}
panels <- list(
  pooled = list(`unit-effects` = unname(pFtest(fixed, pooled)$statistic), mundlak = mundlak,
                wooldridge = wooldridge(model.matrix(pooled)), `pesaran-cd` = unname(pcdtest(pooled)$statistic)),
  worker = list(wooldridge = wooldridge(model.matrix(pooled)), `pesaran-cd` = unname(pcdtest(fixed)$statistic)),
  `worker + plant` = list(wooldridge = wooldridge(model.matrix(fit))),
  plant = list(`unit-effects` = anova(with_dummies("plant"), fit)$F[2]))

new <- data.frame(hours = c(30, 41), load = c(1, -2), worker = c(3, 30), plant = c(2, 7))
plain <- lm(pay ~ hours + load + factor(worker) + factor(plant), jobs)
predicted <- suppressWarnings(predict(plain, new, se.fit = TRUE))

writeLines(jsonlite::toJSON(list(
  fits = fits, clusters = clusters, diagnostics = diagnostics, vif = 1 / (1 - cor(within)[1, 2]^2), panels = panels,
  predictions = list(at = new, prediction = unname(predicted$fit), std_error = unname(predicted$se.fit))
), auto_unbox = TRUE, digits = 12, pretty = TRUE), "reference.json")
