// Group means under three priors that `~` leaves unnormalised: centred, ordered and truncated.
data {
  int J;
  int K;
  int B;
  vector[J + K + B] y;
  real noise;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] centred;
  ordered[K] rising;
  vector<lower=0>[B] positive;
}
model {
  mu ~ normal(0, 5);
  tau ~ normal(1, 2);
  centred ~ normal(mu, tau);
  rising ~ normal(0, 2);
  positive ~ normal(-1, 2);
  y ~ normal(append_row(centred, append_row(rising, positive)), noise);
}
generated quantities {
  vector[J + K + B] log_lik;
  {
    vector[J + K + B] theta = append_row(centred, append_row(rising, positive));
    for (n in 1 : J + K + B) {
      log_lik[n] = normal_lpdf(y[n] | theta[n], noise);
    }
  }
}
