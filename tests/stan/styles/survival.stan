// Censored Weibull times, with the priors in a function and log_lik in transformed parameters.
functions {
  void priors_lp(real shape, real scale) {
    shape ~ gamma(4, 3);
    scale ~ lognormal(0, 1);
  }
}
data {
  int N;
  vector[N] t;
  array[N] int censored;
}
parameters {
  real<lower=0> shape, scale;
}
transformed parameters {
  vector[N] log_lik;
  for (n in 1 : N) {
    if (censored[n]) {
      log_lik[n] = weibull_lccdf(t[n] | shape, scale);
      continue;
    }
    log_lik[n] = weibull_lpdf(t[n] | shape, scale);
  }
}
model {
  priors_lp(shape, scale);
  target += log_lik;
}
