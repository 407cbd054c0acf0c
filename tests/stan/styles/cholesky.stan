// Multivariate outcomes with a Cholesky factor of their correlations.
data {
  int N;
  int K;
  array[N] vector[K] y;
}
parameters {
  vector[K] mu;
  cholesky_factor_corr[K] L_Omega;
  vector<lower=0>[K] tau;
}
transformed parameters {
  cholesky_factor_cov[K] L = diag_pre_multiply(tau, L_Omega);
}
model {
  mu ~ normal(0, 5);
  L_Omega ~ lkj_corr_cholesky(2);
  tau ~ normal(0, 2.5);
  y ~ multi_normal_cholesky(mu, L);
}
generated quantities {
  corr_matrix[K] Omega = multiply_lower_tri_self_transpose(L_Omega);
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = multi_normal_cholesky_lpdf(y[n] | mu, L);
  }
}
