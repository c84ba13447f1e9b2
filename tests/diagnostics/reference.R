# Writes reference.json. From the project's root: Rscript tests/diagnostics/reference.R
suppressMessages({library(lmtest); library(sandwich); library(car); library(MASS); library(strucchange)})

wages <- read.csv("sample_data/wages.csv")
macro <- read.csv("sample_data/us-macro.csv")
crime <- read.csv("sample_data/state-crime.csv")
cement <- read.csv("sample_data/cement.csv")

cases <- list()
case <- function(name, arguments, expected) {
  cases[[name]] <<- list(arguments = I(arguments), expected = expected)
}
result <- function(statistic, df, p) list(statistic = unname(statistic), df = I(as.numeric(df)), p_value = unname(p))
h <- function(test) result(test$statistic, test$parameter, test$p.value)
wald <- function(small, large, covariance = vcov) {
  table <- waldtest(small, large, vcov = covariance)
  result(table$F[2], c(table$Df[2], table$Res.Df[2]), table$`Pr(>F)`[2])
}

# Tests of a cross-section
f <- wage ~ education + experience + gender
m <- lm(f, wages)
wages$fit <- fitted(m)
wages$v <- 1 / (1 + (wages$fit - mean(wages$fit))^2 / mean((wages$fit - mean(wages$fit))^2))
wages$later <- seq_len(nrow(wages)) > 200
wages$e2 <- resid(m)^2
powers <- update(m, . ~ . + I(fit^2) + I(fit^3))
squares <- update(m, . ~ . + I(education^2) + I(experience^2))
reweighted <- update(m, . ~ . + v + v:education + v:experience + I(v * (gender == "male")))
broken <- update(m, . ~ . * later)
added <- update(m, . ~ . + union + occupation)
linear <- function(model, covariance) {
  table <- linearHypothesis(model, c("education = 8*experience", "gendermale = 2"), vcov. = covariance(model))
  result(table$F[2], c(table$Df[2], table$Res.Df[2]), table$`Pr(>F)`[2])
}
typed <- c("test", "wages.csv", "wage ~ education + experience + gender")
stated <- c("--hypothesis", "education = 8*experience, gender[male] = 2", "--add", "union + occupation",
            "--break-after", "200")
profile <- boxcox(m, lambda = c(seq(-0.5, 0.5, 1e-4), 1), plotit = FALSE)
ratio <- 2 * (max(profile$y) - tail(profile$y, 1))
inside <- range(profile$x[profile$y > max(profile$y) - qchisq(0.95, 1) / 2])
case("cross-section", c(typed, stated, "--test", "all", "--on", "experience"), list(
  reset = h(resettest(m)),
  squares = wald(m, squares),
  hausman = wald(m, reweighted, function(x) vcovHC(x, "HC3")),
  `breusch-pagan` = h(bptest(m)),
  `breusch-pagan-1979` = h(bptest(m, studentize = FALSE)),
  white = h(bptest(m, ~ (education + experience + gender)^2 + I(education^2) + I(experience^2), data = wages)),
  `white-squares` = h(bptest(m, ~ education + experience + gender + I(education^2) + I(experience^2), data = wages)),
  `white-reduced` = h(bptest(m, ~ fit + I(fit^2), data = wages)),
  `skedastic-wald` = wald(lm(e2 ~ 1, wages), lm(update(f, e2 ~ .), wages), function(x) vcovHC(x, "HC1")),
  `goldfeld-quandt` = h(gqtest(m, order.by = wages$experience)),
  `shapiro-wilk` = h(shapiro.test(resid(m))),
  chow = wald(m, broken), hypothesis = linear(m, vcov), added = wald(m, added)))
case("options", c(typed, "--test", "reset,koenker", "--power", "4", "--skedastic", "age + sector"), list(
  reset = h(resettest(m, power = 2:4)), `breusch-pagan` = h(bptest(m, ~ age + sector, data = wages))))
box_cox <- list(statistic = ratio, lambda = profile$x[which.max(profile$y)], lambda_low = inside[1],
                lambda_high = inside[2])

covariances <- c(
  lapply(c(hc0 = "HC0", hc1 = "HC1", hc2 = "HC2", hc3 = "HC3"), function(type) function(x) vcovHC(x, type)),
  hac = function(x) NeweyWest(x, lag = 5, prewhite = FALSE, adjust = TRUE))
for (kind in names(covariances)) {
  v <- covariances[[kind]]
  case(kind, c(typed, stated, "--test", "reset,squares,hausman,chow", "--cov", kind), list(
    reset = wald(m, powers, v), squares = wald(m, squares, v), hausman = wald(m, reweighted, v),
    chow = wald(m, broken, v), hypothesis = linear(m, v), added = wald(m, added, v)))
}
clustered <- function(large) {
  test <- wald(m, large, function(x) vcovCL(x, cluster = wages$age, type = "HC1"))
  df <- c(test$df[1], length(unique(wages$age)) - 1)
  result(test$statistic, df, pf(test$statistic, df[1], df[2], lower.tail = FALSE))
}
case("cluster", c(typed, stated, "--test", "reset,chow", "--cluster", "age"),
     list(reset = clustered(powers), chow = clustered(broken), added = clustered(added)))

w <- lm(f, wages, weights = age)
wages$wfit <- fitted(w)
for (kind in c("classical", "hc3")) {
  v <- if (kind == "hc3") covariances$hc3 else vcov
  case(paste("weighted", kind), c(typed, stated, "--test", "reset,chow", "--weights", "age", "--cov", kind), list(
    reset = wald(w, update(w, . ~ . + I(wfit^2) + I(wfit^3)), v), chow = wald(w, update(w, . ~ . * later), v),
    hypothesis = linear(w, v), added = wald(w, update(w, . ~ . + union + occupation), v)))
}

# Tests of a time series
growth <- data.frame(y = diff(log(macro$realcons)), x = diff(log(macro$realdpi)), r = macro$tbilrate[-1])
s <- lm(y ~ x + r, growth)
lagged <- embed(resid(s)^2, 5)
arch <- nrow(lagged) * summary(lm(lagged[, 1] ~ lagged[, -1]))$r.squared
path <- Fstats(y ~ x + r, data = growth, from = 0.15)
cusum <- sctest(efp(y ~ x + r, data = growth, type = "OLS-CUSUM"))
case("series", c("test", "us-macro.csv", "diff(log(realcons)) ~ diff(log(realdpi)) + tbilrate", "--time", "quarter",
                 "--test", "all"), list(
  arch = result(arch, 4, pchisq(arch, 4, lower.tail = FALSE)),
  `breusch-godfrey` = h(bgtest(s, order = 4)),
  `ljung-box` = h(Box.test(resid(s), 4, "Ljung-Box")),
  `durbin-watson` = list(statistic = unname(dwtest(s)$statistic)),
  `sup-f` = list(statistic = max(path$Fstats)),
  cusum = h(cusum)))
case("exact durbin-watson", c("test", "state-crime.csv", "murder ~ poverty + single", "--test", "durbin-watson"),
     list(`durbin-watson` = h(dwtest(lm(murder ~ poverty + single, crime), exact = TRUE, iterations = 100))))
okun <- Fstats(y ~ x, data = data.frame(y = diff(macro$unemp), x = diff(log(macro$realgdp))), from = 0.15)
andrews <- list(p_value = unname(sctest(okun)$p.value), break_after = okun$breakpoint + 1)

# Beyond 1,000 rows the p is the normal one. The Python test builds the same rows.
i <- 1:1200
long <- data.frame(x = sin(i / 50), y = (i^2 %% 1009) / 1009)
normal_dw <- h(dwtest(lm(y ~ x, long), exact = FALSE))

# Collinearity
collinear <- function(arguments, model) {
  vifs <- vif(model)
  x <- model.matrix(model) * sqrt(if (is.null(weights(model))) 1 else weights(model))
  values <- svd(sweep(x, 2, sqrt(colSums(x^2)), "/"))$d
  list(arguments = I(c("test", arguments)), vif = I(unname(if (is.matrix(vifs)) vifs[, 1] else vifs)),
       condition_number = max(values) / min(values))
}
collinearity <- list(
  cement = collinear(c("cement.csv", "heat ~ ."), lm(heat ~ ., cement)),
  categories = collinear(c("wages.csv", "wage ~ education * gender + occupation + poly(age, 2)"),
                         lm(wage ~ education * gender + occupation + poly(age, 2), wages)),
  weighted = collinear(c("wages.csv", "wage ~ education + experience + sector", "--weights", "age"),
                       lm(wage ~ education + experience + sector, wages, weights = age)))

# Influence
influence_of <- function(arguments, model) {
  t <- rstudent(model)
  list(arguments = I(c("outliers", arguments)), dfbetas = unname(dfbetas(model)), measures = lapply(list(
    fitted = fitted(model), residual = resid(model), leverage = hatvalues(model), standardized = rstandard(model),
    studentized = t, cooks_distance = cooks.distance(model), dffits = dffits(model), covratio = covratio(model),
    p_bonferroni = pmin(1, length(t) * 2 * pt(-abs(t), model$df.residual - 1))), unname))
}
influence <- list(
  plain = influence_of(c("state-crime.csv", "murder ~ poverty + single"), lm(murder ~ poverty + single, crime)),
  weighted = influence_of(c("state-crime.csv", "murder ~ single", "--weights", "urban", "--cov", "hc3"),
                          lm(murder ~ single, crime, weights = urban)),
  `no intercept` = influence_of(c("cement.csv", "heat ~ . - 1"), lm(heat ~ . - 1, cement)),
  offset = influence_of(c("cement.csv", "heat ~ ferrite + offset(aluminate)"),
                        lm(heat ~ ferrite + offset(aluminate), cement)),
  aliased = influence_of(c("cement.csv", "heat ~ ferrite + I(2*ferrite) + aluminate"),
                         lm(heat ~ ferrite + I(2 * ferrite) + aluminate, cement)))

jsonlite::write_json(
  list(tests = cases, box_cox = box_cox, andrews = andrews, normal_durbin_watson = normal_dw,
       collinearity = collinearity, influence = influence),
  "tests/diagnostics/reference.json", auto_unbox = TRUE, digits = I(13), pretty = TRUE)
