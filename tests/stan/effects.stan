// K correlated effects a group, for a normal or a binary outcome, centred or not.
data {
  int N;
  int G;
  int K;
  array[N] int g;
  matrix[N, K] X;
  vector[N] y;
  int binary;
  int centred;
  int heavy;
}
parameters {
  vector[K] b;
  vector<lower=0>[K] tau;
  cholesky_factor_corr[K] L;
  real<lower=0> sigma;
  matrix[K, G] z;
}
transformed parameters {
  matrix[K, K] chol = diag_pre_multiply(tau, L);
  matrix[G, K] u = (centred ? z : chol * z)';
  vector[N] log_lik;
  for (n in 1 : N) {
    real eta = X[n] * (b + u[g[n]]');
    log_lik[n] = binary ? y[n] * eta - log1p_exp(eta) : normal_lpdf(y[n] | eta, sigma);
  }
}
model {
  b ~ normal(0, 2);
  tau ~ normal(0, 2);
  L ~ lkj_corr_cholesky(2);
  sigma ~ normal(0, 2);
  for (j in 1 : G) {
    if (heavy) {
      z[ : , j] ~ student_t(4, 0, 1);
    } else if (centred) {
      z[ : , j] ~ multi_normal_cholesky(rep_vector(0, K), chol);
    } else {
      z[ : , j] ~ std_normal();
    }
  }
  target += sum(log_lik);
}
