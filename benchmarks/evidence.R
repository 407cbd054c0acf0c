# Times R's bridgesampling on the draws that benchmarks/evidence.py writes to a folder.
# Prints the median seconds, the Monte Carlo error and the free energy.
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) as.matrix(read.csv(file.path(arguments[1], name), header = FALSE))
X <- read("X.csv")
y <- drop(read("y.csv"))
draws <- read("draws.csv")
prior_sd <- as.numeric(arguments[3])
log_likelihood <- switch(arguments[2],
  regression = function(eta) sum(dnorm(y, eta, log = TRUE)),
  logistic = function(eta) sum(y * eta - log1p(exp(eta)))
)
log_posterior <- function(b, data) log_likelihood(drop(X %*% b)) + sum(dnorm(b, 0, prior_sd, log = TRUE))
bound <- setNames(rep(Inf, ncol(draws)), colnames(draws))
chains <- coda::mcmc.list(lapply(split(seq_len(nrow(draws)), gl(4, nrow(draws) / 4)), function(rows) coda::mcmc(draws[rows, ])))
set.seed(1)
runs <- replicate(7, {
  seconds <- system.time({
    found <- bridgesampling::bridge_sampler(
      chains, log_posterior = log_posterior, data = NULL, lb = -bound, ub = bound, silent = TRUE
    )
    error <- bridgesampling::error_measures(found)$cv
  })[["elapsed"]]
  c(seconds, error, -found$logml)
})
cat(apply(runs, 1, median))
