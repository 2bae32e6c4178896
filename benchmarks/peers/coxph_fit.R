# Usage: Rscript coxph_fit.R FILE ROWS, where FILE holds columns of doubles: time, status and the predictors.
# Prints the least CPU seconds of survival's bare fitter, and then its coefficients.
library(survival)
arguments <- commandArgs(TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
x <- table[, -(1:2)]
y <- Surv(table[, 1], table[, 2])
seconds <- numeric()
for (again in 1:2) seconds[again] <- sum(system.time(
  fit <- coxph.fit(x, y, strata = NULL, offset = NULL, init = NULL, control = coxph.control(), weights = NULL,
                   method = "efron", rownames = NULL, resid = FALSE)
)[c("user.self", "sys.self")])
cat(min(seconds), format(fit$coefficients, digits = 15))
