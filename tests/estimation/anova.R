# Writes anova.json. From the project's root: Rscript tests/estimation/anova.R
suppressMessages({library(car); library(sandwich)})

wages <- read.csv("sample_data/wages.csv")
women <- read.csv("sample_data/labour-force.csv", stringsAsFactors = TRUE)
described <- function(table, statistic) {
  table <- table[rownames(table) != "Residuals", ]
  list(term = rownames(table), df = table$Df, statistic = table[[statistic]], p_value = table[[ncol(table)]])
}
fit <- lm(log(wage) ~ education * occupation * gender + poly(experience, 2), wages)
jsonlite::write_json(list(
  classical = described(Anova(fit), "F value"),
  hc3 = described(Anova(fit, vcov. = vcovHC(fit, "HC3")), "F"),
  logit = described(Anova(glm(works ~ education * city + age, binomial, women, epsilon = 1e-14), test.statistic = "Wald"), "Chisq")
), "tests/estimation/anova.json", auto_unbox = TRUE, digits = I(13), pretty = TRUE)
