# Writes reference.json. Run from this folder: Rscript reference.R (needs jsonlite).
library(splines)
wages <- read.csv("../../sample_data/wages.csv")
new <- transform(wages[1:3, ], education = c(0, 12, 25), experience = c(-5, 17.5, 70), age = c(10, 40, 90))

factor <- function(x, ..., ref = NULL) if (is.null(ref)) base::factor(x, ...) else relevel(base::factor(x), paste(ref))

# Sums against fixed, irregular multipliers stand in for the whole of each column.
fingerprint <- function(X) I(unname(drop(sin(seq_len(nrow(X))) %*% X)))

written <- c(
  "1", "education", ".", ". - age - occupation", "education + education", "education + gender + region",
  "education:experience", "education * gender", "gender * education", "gender:education + education",
  "gender * union * married", "ethnicity * sector", "sector/education", "gender/union/education",
  "(gender + union)/education", "gender/(education + age)", "(education + gender + sector)^2",
  "(gender + union + married + age)^3", "(gender + union + age)^2 - gender:union", "(gender + union)^5",
  "(education + age) * (gender + sector)", "(education + age):(gender + sector)", "gender * sector - gender",
  "gender * sector - sector - gender", "gender:sector", "education:sector", "education + education:sector",
  "gender + gender:sector:union", "0 + education", "sector - 1", "-1 + education + sector + gender",
  "0 + gender * sector", "0 + gender:sector", "0 + education:sector + gender", "0 + education:sector + age:gender",
  "0 + education + education:sector", "education - 1 + 1", "education + 0 + 1", "1 + education - 0",
  "education + age - education", "education - age + age", "education - (age - 1)",
  "I(age > 40)", "0 + I(age > 40)", "I(age > 40) * gender", "I(age > 40):education", "I(gender == \"male\" & age < 30)",
  "I(!(age > 40) | education >= 16)", "ifelse(age > 40, education, -1)", "ifelse(age > 40, \"old\", \"young\")",
  "factor(pmin(education, 12))", "factor(sector, ref = \"other\") * age", "factor(education, ref = 12)",
  "I(experience^2) + I(2^-age) + I(-age^2) + I(2^education^0.5) + I(age/education/2) + I(age - education - 1)",
  "log(age) + log(age, 3) + log(age, base = 10) + log1p(age) + log2(age) + log10(age) + sqrt(age) + exp(age/50)",
  "abs(age - 40) + sin(pi * age/7) + cos(age) + atan(age) + pnorm(age/40) + plogis(age/40) + pmax(age, 30, 2 * education)",
  "education + offset(age/10)"
)
learnt <- c(
  "poly(experience, 1)", "poly(experience, 4)", "poly(experience, 3, raw = TRUE)", "poly(log(age), 2) * gender",
  "poly(age, 2):poly(education, 2)", "0 + sector:poly(age, 2)", "scale(age)", "scale(log(age)) * gender",
  "bs(experience)", "bs(experience, df = 4)", "bs(experience, df = 7)", "ns(experience, df = 1)",
  "ns(experience, df = 2)", "ns(experience, df = 5)", "ns(age, df = 3) * gender"
)

set.seed(1)
grow <- function(depth) {
  if (depth == 0) return(sample(c("gender", "union", "sector", "age", "education"), 1))
  paste0("(", grow(depth - 1), sample(c(" + ", " + ", ":", " * ", "/"), 1), grow(sample(depth, 1) - 1), ")")
}
# R reads a:a as a, where regdiag takes it for arithmetic and refuses it.
is_fair <- function(e) {
  if (!is.call(e)) return(TRUE)
  itself <- length(e) == 3 && as.character(e[[1]]) != "+" && length(labels(terms(eval(call("~", e))))) == 1 &&
    identical(labels(terms(eval(call("~", e[[2]])))), labels(terms(eval(call("~", e[[3]])))))
  !itself && all(sapply(as.list(e)[-1], is_fair))
}
generated <- replicate(70, paste0(grow(3), sample(c("", "", " - 1", " - gender", " - age:union", "^2"), 1)))
generated <- Filter(function(text) is_fair(str2lang(text)), generated)

reference <- function(right) {
  frame <- model.frame(as.formula(paste("wage ~", right)), wages)
  X <- model.matrix(terms(frame), frame)
  case <- list(names = I(colnames(X)), fingerprint = fingerprint(X))
  if (right %in% learnt) {
    later <- suppressWarnings(model.frame(terms(frame), new, xlev = .getXlevels(terms(frame), frame)))
    case$new <- unname(model.matrix(terms(frame), later))
  }
  case
}
cases <- sapply(c(written, learnt, generated), reference, simplify = FALSE)
line <- function(name) paste0(jsonlite::toJSON(jsonlite::unbox(name)), ": ", jsonlite::toJSON(cases[[name]], digits = I(12)))
writeLines(c("{", paste(sapply(names(cases), line), collapse = ",\n"), "}"), "reference.json")
