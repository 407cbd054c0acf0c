// A finite mixture with its labels summed out, and ordered means whose prior is not normalised.
data {
  int<lower=1> K;
  int<lower=1> N;
  array[N] real y;
}
parameters {
  simplex[K] theta;
  ordered[K] mu;
  real<lower=0> sigma;
}
model {
  vector[K] log_theta = log(theta);
  sigma ~ lognormal(0, 0.5);
  mu ~ normal(0, 4);
  for (n in 1 : N) {
    vector[K] lps = log_theta;
    for (k in 1 : K) {
      lps[k] += normal_lpdf(y[n] | mu[k], sigma);
    }
    target += log_sum_exp(lps);
  }
}
generated quantities {
  vector[N] log_lik;
  array[N] int label;
  for (n in 1 : N) {
    vector[K] lps = log(theta);
    for (k in 1 : K) {
      lps[k] += normal_lpdf(y[n] | mu[k], sigma);
    }
    log_lik[n] = log_sum_exp(lps);
    label[n] = categorical_rng(softmax(lps));
  }
}
