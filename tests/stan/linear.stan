// Gaussian regression with known noise.
data {
  int N;
  int D;
  matrix[N, D] X;
  vector[N] y;
  real prior_sd;
  real noise;
  int variant; // 4 leaves b[1] flat
}
parameters {
  vector[D] b;
  vector[0] unused; // as an optional term would be
}
model {
  b[(variant == 4 ? 2 : 1) : ] ~ normal(0, prior_sd);
  y ~ normal(X * b, noise);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | X[n] * b, noise);
  }
}
