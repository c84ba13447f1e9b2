# Writes did.json. Run from this folder (needs fixest and jsonlite).
library(fixest)
bans <- read.csv("../../sample_data/smoking-bans.csv")
bans$since <- bans$year - ave(ifelse(bans$ban == 1, bans$year, Inf), bans$town, FUN = min)

# Two stages, and Gardner's GMM error with every dummy written out. The factor is cr1's.
imputed <- function(d, w) {
  first <- feols(admissions ~ unemployment | town + year, d[d$ban == 0, ], weights = w[d$ban == 0], fixef.tol = 1e-11)
  gap <- d$admissions - predict(first, d)
  Z <- model.matrix(~ unemployment + factor(town) + factor(year), d)
  Z0 <- Z * (1 - d$ban)
  second <- function(D) {
    fit <- lm.wfit(D, gap, w)
    scores <- D * w * fit$residuals - (Z0 * w * gap) %*% solve(crossprod(Z0, w * Z0), crossprod(Z, w * D))
    errors <- sqrt(colSums((rowsum(scores, d$town) %*% solve(crossprod(D, w * D)))^2))
    G <- length(unique(d$town))
    factor <- G / (G - 1) * (nrow(d) - 1) / (nrow(d) - 2 - length(unique(d$year)))
    list(estimate = unname(fit$coefficients), std_error = errors * sqrt(factor))
  }
  untreated <- transform(d, w = w)[d$ban == 0, ]
  for (k in 1:5) untreated[[paste0("lead", k)]] <- 1 * (untreated$since == -k)
  leads <- feols(admissions ~ lead5 + lead4 + lead3 + lead2 + lead1 + unemployment | town + year, untreated,
                 weights = ~w, cluster = ~town, fixef.tol = 1e-11)
  list(effect = second(cbind(d$ban)), slope = coef(first)[[1]], events = second(1 * outer(d$since, 0:max(d$since), "==")),
       leads = list(estimate = unname(coef(leads)[1:5]), std_error = as.vector(se(leads)[1:5])),
       pre_trends = wald(leads, "lead", print = FALSE)$stat)
}
holed <- bans[seq_len(nrow(bans)) %% 7 > 0 | bans$since == 0, ]
out <- list(balanced = imputed(bans, rep(1, nrow(bans))), weighted_with_holes = imputed(holed, holed$population))
writeLines(jsonlite::toJSON(out, digits = I(12), auto_unbox = TRUE, pretty = TRUE), "did.json")
