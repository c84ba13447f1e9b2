# Writes reference.json. Run from this folder: Rscript reference.R (needs sandwich and jsonlite).
library(sandwich)
wages <- read.csv("../../sample_data/wages.csv")
macro <- read.csv("../../sample_data/us-macro.csv")
cement <- read.csv("../../sample_data/cement.csv")
crime <- read.csv("../../sample_data/state-crime.csv")

inference <- function(b, V, df, level = 0.95) {
  se <- sqrt(pmax(diag(V), 0))
  margin <- qt((1 + level) / 2, df) * se
  lapply(list(estimate = b, std_error = se, p_value = 2 * pt(-abs(b / se), df), conf_low = b - margin), I)
}

ordinary <- function(arguments, fit, V = vcov(fit, complete = FALSE), df = df.residual(fit), level = 0.95) {
  b <- na.omit(coef(fit))
  slopes <- names(b) != "(Intercept)"
  f <- if (any(slopes) && sum(slopes) <= df) drop(b[slopes] %*% solve(V[slopes, slopes], b[slopes])) / sum(slopes) else NA
  s <- summary(fit)
  list(arguments = arguments, coefficients = inference(c(b), V, df, level), vcov = unname(V),
       model = list(n = nobs(fit), rank = fit$rank, df_resid = df.residual(fit)),
       aliased = I(which(is.na(unname(coef(fit)))) - 1),
       summary = list(r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, sigma = s$sigma, rss = deviance(fit),
                      f_statistic = f, f_p_value = pf(f, sum(slopes), df, lower.tail = FALSE),
                      log_likelihood = c(logLik(fit)), aic = AIC(fit) - 2, bic = BIC(fit) - log(nobs(fit))))
}

cases <- list()
text <- "log(wage) ~ education + experience + gender"
mincer <- as.formula(text)
typed <- c("wages.csv", text)
for (method in c("ols", "wls")) {
  fit <- if (method == "ols") lm(mincer, wages) else lm(mincer, wages, weights = age)
  given <- c(typed, if (method == "wls") c("--weights", "age"))
  add <- function(name, more, ...) cases[[paste(method, name)]] <<- ordinary(c(given, more), fit, ...)
  add("classical", NULL)
  for (type in paste0("hc", 0:3)) add(type, c("--cov", type), vcovHC(fit, toupper(type)))
  add("hac", c("--cov", "hac", "--hac-lags", "9"), NeweyWest(fit, 9, prewhite = FALSE, adjust = TRUE))
  add("cluster", c("--cluster", "occupation"), vcovCL(fit, wages$occupation, type = "HC1"), 5)
  add("two-way", c("--cluster", "age", "--cluster", "education"),
      vcovCL(fit, wages[c("age", "education")], type = "HC1", multi0 = FALSE, fix = TRUE), length(unique(wages$education)) - 1)
}
fit <- lm(mincer, wages)
cases$"two-way, repaired" <- ordinary(c(typed, "--cluster", "occupation", "--cluster", "ethnicity"), fit,
                                      vcovCL(fit, wages[c("occupation", "ethnicity")], type = "HC1", fix = TRUE), 2)
cases$level <- ordinary(c(typed, "--level", "0.8"), fit, level = 0.8)
cases$where <- ordinary(c(typed, "--where", "age < 40 & sector != 'other'"),
                        lm(mincer, wages, subset = age < 40 & sector != "other"))
cases$"zero weights" <- ordinary(c(typed, "--weights", "experience"), lm(mincer, wages, weights = experience))

plain <- function(file, data, text) ordinary(c(file, text), lm(as.formula(text), data))
cases$"intercept only" <- plain("wages.csv", wages, "wage ~ 1")
cases$"no intercept" <- plain("wages.csv", wages, "wage ~ 0 + education + experience")
cases$interactions <- plain("wages.csv", wages, "wage ~ gender * education + sector/age")
cases$collinear <- plain("cement.csv", cement, "heat ~ .")
text <- "wage ~ education + age + I(age - 2 * education) + gender"
fit <- lm(as.formula(text), wages)
cases$aliased <- plain("wages.csv", wages, text)
cases$"aliased hc3" <- ordinary(c("wages.csv", text, "--cov", "hc3"), fit, vcovHC(fit, "HC3"))
cases$offset <- ordinary(c("wages.csv", "wage ~ education + offset(age/10)"), lm(I(wage - age / 10) ~ education, wages))
fit <- lm(violent ~ poverty + single, crime)
cases$"high leverage" <- ordinary(c("state-crime.csv", "violent ~ poverty + single", "--cov", "hc3"), fit, vcovHC(fit, "HC3"))
fit <- with(macro, lm(diff(log(realcons))[-1] ~ diff(log(realdpi))[-1] + head(unemp, -2)))
cases$lags <- ordinary(c("us-macro.csv", "diff(log(realcons)) ~ diff(log(realdpi)) + lag(unemp, 2)", "--time", "quarter", "--cov", "hac"),
                       fit, NeweyWest(fit, 4, prewhite = FALSE, adjust = TRUE))

fgls <- function(arguments, form, z, floor = 0.1, steps = 1, type = "HC1") {
  Z <- model.matrix(z, wages)
  fit <- lm(wage ~ education + experience + gender, wages)
  for (step in seq_len(steps)) {
    squares <- residuals(fit)^2
    variance <- lm.fit(Z, if (form == "log") log(squares) else squares)
    least <- floor * mean(squares)
    w <- 1 / if (form == "log") exp(variance$fitted.values) else pmax(variance$fitted.values, least)
    fit <- lm(wage ~ education + experience + gender, wages, weights = w)
  }
  case <- ordinary(c("wages.csv", "wage ~ education + experience + gender", "--fgls", form, arguments), fit,
                   if (type == "const") vcov(fit) else vcovHC(fit, type))
  c(case, list(skedastic = I(unname(variance$coefficients)), tolerance = if (steps > 1) 1e-5 else 1e-8,
               rows_floored = if (form == "log") 0 else sum(variance$fitted.values < least)))
}
all <- ~ education + experience + gender
cases$"fgls log" <- fgls(NULL, "log", all)
cases$"fgls linear" <- fgls(NULL, "linear", all)
cases$"fgls floor" <- fgls(c("--floor", "0.5", "--cov", "hc3"), "linear", all, floor = 0.5, type = "HC3")
cases$"fgls skedastic" <- fgls(c("--skedastic", "log(age) + sector", "--cov", "classical"), "log", ~ log(age) + sector, type = "const")
cases$"fgls iterated" <- fgls("--iterate", "linear", all, steps = 100)

# Restricted least squares is a plain regression once the restrictions are substituted: beta = origin + H theta.
restriction <- "education + 2*experience = 0.1, gender[male] = 0.25"
R <- rbind(c(0, 1, 2, 0), c(0, 0, 0, 1))
r <- c(0.1, 0.25)
origin <- c(0, 0.1, 0, 0.25)
H <- cbind(c(1, 0, 0, 0), c(0, -2, 1, 0))
X <- model.matrix(mincer, wages)
restricted <- function(arguments, b, V, df, w = 1) {
  V[4, ] <- V[, 4] <- 0
  found <- inference(b, V, df)
  found$p_value[4] <- NA
  list(arguments = c(typed, "--restrict", restriction, arguments), coefficients = found, vcov = unname(V), aliased = I(numeric()),
       model = list(n = 534, df_resid = 532), summary = list(rss = sum(w * (log(wages$wage) - X %*% b)^2)))
}
rls <- function(arguments, covariance, df = 532, w = rep(1, 534)) {
  fit <- lm(log(wages$wage) - X %*% origin ~ 0 + I(X %*% H), weights = w)
  restricted(arguments, drop(origin + H %*% coef(fit)), H %*% covariance(fit) %*% t(H), df, w)
}
cases$rls <- rls(NULL, vcov)
cases$"rls hc1" <- rls(c("--cov", "hc1"), function(fit) vcovHC(fit, "HC1"))
cases$"rls weighted hc3" <- rls(c("--cov", "hc3", "--weights", "age"), function(fit) vcovHC(fit, "HC3"), w = wages$age)
cases$"rls cluster" <- rls(c("--cluster", "occupation"), function(fit) vcovCL(fit, wages$occupation, type = "HC1"), 5)
emd <- function(arguments, covariance, df = 532) {
  fit <- lm(mincer, wages)
  V <- covariance(fit)
  gain <- V %*% t(R) %*% solve(R %*% V %*% t(R))
  restricted(c("--restrict-method", "emd", arguments), drop(coef(fit) - gain %*% (R %*% coef(fit) - r)), V - gain %*% R %*% V, df)
}
cases$emd <- emd(NULL, function(fit) vcovHC(fit, "HC1"))
cases$"emd classical" <- emd(c("--cov", "classical"), vcov)
cases$"emd cluster" <- emd(c("--cluster", "occupation"), function(fit) vcovCL(fit, wages$occupation, type = "HC1"), 5)

omitted <- function(arguments, covariance, w = rep(1, 534)) {
  long <- lm(log(wage) ~ education + experience + sector + gender, wages, weights = w)
  short <- lm(log(wage) ~ education + gender, wages, weights = w)
  kept <- names(coef(short))
  share <- function(columns) {
    part <- model.matrix(long)[, columns, drop = FALSE] %*% coef(long)[columns]
    unname(drop(lm.wfit(model.matrix(short), part, w)$coefficients))
  }
  f <- abs(coef(summary(long))[kept, "t value"]) / sqrt(df.residual(long))
  list(arguments = c("wages.csv", "log(wage) ~ education + experience + sector + gender", "--omit", "sector + experience", arguments),
       omitted = lapply(list(long = coef(long)[kept], short = coef(short), bias = coef(short) - coef(long)[kept],
                             std_error_long = sqrt(diag(covariance(long)))[kept], std_error_short = sqrt(diag(covariance(short))),
                             robustness_value = (sqrt(f^4 + 4 * f^2) - f^2) / 2), unname),
       shares = list(experience = share(3), sector = share(4:5)))
}
cases$omit <- omitted(NULL, vcov)
cases$"omit weighted hc2" <- omitted(c("--weights", "age", "--cov", "hc2"), function(fit) vcovHC(fit, "HC2"), wages$age)

line <- function(name) sprintf('"%s": %s', name, jsonlite::toJSON(cases[[name]], digits = I(13), auto_unbox = TRUE, na = "null"))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "reference.json")
