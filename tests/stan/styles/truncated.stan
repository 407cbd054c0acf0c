// Truncated data, from the User's Guide.
data {
  int<lower=0> N;
  real U;
  array[N] real<upper=U> y;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 1);
  sigma ~ lognormal(0, 0.5);
  for (n in 1 : N)
    y[n] ~ normal(mu, sigma) T[ , U];
}
generated quantities {
  vector[N] log_lik;
  real kept = normal_lcdf(U | mu, sigma);
  for (n in 1 : N)
    log_lik[n] = normal_lpdf(y[n] | mu, sigma) - kept;
}
