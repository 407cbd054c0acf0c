// Centred varying intercepts with loops, as posteriordb writes its radon models.
data {
  int<lower=0> N;
  int<lower=0> J;
  array[N] int<lower=1, upper=J> county;
  vector[N] floor_measure;
  vector[N] y;
}
parameters {
  vector[J] alpha;
  real beta;
  real mu_alpha;
  real<lower=0> sigma_alpha;
  real<lower=0> sigma_y;
}
model {
  vector[N] mu;
  sigma_alpha ~ normal(0, 1);
  sigma_y ~ normal(0, 1);
  mu_alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  alpha ~ normal(mu_alpha, sigma_alpha);
  for (n in 1 : N) {
    mu[n] = alpha[county[n]] + beta * floor_measure[n];
    target += normal_lpdf(y[n] | mu[n], sigma_y);
  }
}
generated quantities {
  array[N] real log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | alpha[county[n]] + beta * floor_measure[n], sigma_y);
  }
}
