# Usage: Rscript split.R COHORT.csv cox|forest. Prints one split's CPU seconds, and its mean Brier score.
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(data.table)})
setDTthreads(1)
options(rf.cores = 1, mc.cores = 1)
arguments <- commandArgs(TRUE)
everyone <- as.data.frame(fread(arguments[1]))
train <- everyone[everyone$train0 == 1, ]
test <- everyone[everyone$train0 == 0, ]
cpu <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

if (arguments[2] == "cox") {
  model <- reformulate(grep("^term", names(everyone), value = TRUE), quote(Hist(time_years, status)))
  seconds <- numeric()
  for (again in 1:5) seconds[again] <- cpu({
    risks <- predictRisk(CSC(model, train), test, times = 1:5, cause = 1)
    scored <- Score(list(risks), Hist(time_years, status) ~ 1, data = test, times = 1:5, cause = 1,
                    metrics = "brier", se.fit = FALSE, null.model = FALSE, contrasts = FALSE)
  })
  cat(median(seconds), mean(scored$Brier$score$Brier))
} else {
  # A hundred trees take many minutes, so the cost of a few is extrapolated.
  forest <- function(trees) cpu(predict(randomForestSRC::rfsrc(
    Surv(time_years, status) ~ age + sex + egfr + log_acr, train, ntree = trees, nodesize = 15, mtry = 2,
    perf.type = "none"), test, perf.type = "none"))
  one <- forest(1)
  cat(one + 99 * (forest(4) - one) / 3, "nan")
}
