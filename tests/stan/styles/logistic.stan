/* A GLM function in the model, and the naive form of it in log_lik. */
data {
  int N;
  int K;
  matrix[N, K] x;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  target += student_t_lpdf(alpha | 4, 0, 2) + normal_lpdf(beta | 0, 2);
  target += bernoulli_logit_glm_lpmf(y | x, alpha, beta);
}
generated quantities {
  vector[N] p = inv_logit(alpha + x * beta), log_lik;
  for (n in 1 : N) log_lik[n] = bernoulli_lpmf(y[n] | p[n]);
}
