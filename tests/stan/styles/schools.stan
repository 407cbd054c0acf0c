// Eight schools non-centred, with the likelihood under reduce_sum.
functions {
  real partial_sum_lpdf(array[] real y, int start, int end, vector theta, vector sigma) {
    return normal_lupdf(y | theta[start : end], sigma[start : end]);
  }
}
data {
  int J;
  array[J] real y;
  vector<lower=0>[J] sigma;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] eta;
}
transformed parameters {
  vector[J] theta = mu + tau * eta;
}
model {
  profile("priors") {
    mu ~ normal(0, 5);
    tau ~ normal(0, 5);
    eta ~ std_normal();
  }
  target += reduce_sum(partial_sum_lupdf, y, 1, theta, sigma);
}
generated quantities {
  vector[J] log_lik;
  for (j in 1 : J) {
    log_lik[j] = normal_lpdf(y[j] | theta[j], sigma[j]);
  }
}
