data {
  int N;
  int D;
  matrix[N, D] X;
  array[N] int y;
  int overdispersed;
}
parameters {
  real level;
  vector[D] beta;
  array[overdispersed] real<lower=0> alpha;
}
model {
  level ~ normal(3, 1);
  beta ~ normal(0, 1);
  alpha ~ gamma(2, 0.1);
  if (overdispersed) {
    y ~ neg_binomial_2_log(level + X * beta, alpha[1]);
  } else {
    y ~ poisson_log(level + X * beta);
  }
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    real eta = level + X[n] * beta;
    if (overdispersed) {
      log_lik[n] = neg_binomial_2_log_lpmf(y[n] | eta, alpha[1]);
    } else {
      log_lik[n] = poisson_log_lpmf(y[n] | eta);
    }
  }
}
