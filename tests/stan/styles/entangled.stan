// Prior and likelihood reach the target in one statement, so neither can be weighted alone.
data {
  int N;
  array[N] int y;
}
parameters {
  real<lower=0> lambda;
}
model {
  real total = gamma_lpdf(lambda | 2, 0.5);
  total += poisson_lpmf(y | lambda);
  target += total;
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = poisson_lpmf(y[n] | lambda);
  }
}
