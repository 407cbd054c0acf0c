// Every kind of parameter, and each way of writing a likelihood that is hard to weight.
data {
  int N;
  vector[N] y;
  real floor_at;
  int K; // how many there are of each optional parameter
  int form;
  real beta;
}
parameters {
  real mu;
  array[K] real<lower=floor_at> above;
  array[K] vector<lower=mu, upper=mu + 1>[2] between;
  array[K] matrix<offset=mu, multiplier=2>[2, 3] shifted;
  array[K] row_vector<upper=1>[2] below;
  array[K] simplex[1] single;
  array[K] simplex[3] share;
  array[K] positive_ordered[2] rising;
  array[K] sum_to_zero_vector[3] contrasts;
  array[K] sum_to_zero_matrix[2, 3] interaction;
  array[K] row_stochastic_matrix[2, 3] by_row;
  array[K] column_stochastic_matrix[2, 3] by_column;
  array[K] corr_matrix[3] R;
  array[K] cov_matrix[2] S;
  array[K] cholesky_factor_cov[3, 2] L;
  array[K] unit_vector[3] direction;
}
transformed parameters {
  real<upper=50> capped = mu;
  vector[N] log_lik;
  for (n in 1 : N) {
    if (form == 7) {
      log_lik[n] = lognormal_lpdf(y[n] - mu | 0, 1); // throws once mu passes y[n]
    } else {
      log_lik[n] = normal_lpdf(y[n] | form == 4 ? fmin(mu, 4) : mu, 1);
    }
  }
}
model {
  if (form == 1) {
    target += beta * sum(log_lik); // a temperature
  } else if (form == 2) {
    target += normal_lpdf(y | mu, 1) + normal_lpdf(mu | 0, beta); // no temperature
  } else if (form == 3) {
    y ~ normal(mu, 1.01); // not log_lik
  } else if (form == 4) {
    y ~ normal(mu, 1); // log_lik, but only near the posterior
  } else if (form == 5) {
    target += sum(log_lik);
    target += normal_lccdf(floor_at | mu, 1); // a censored case with no cell
  } else if (form == 6) {
    (y - mu) ~ std_normal(); // looks like a prior
  } else if (form == 7) {
    target += log_lik;
  }
  if (form != 2) {
    mu ~ normal(0, 3);
  }
  for (k in 1 : K) {
    above[k] ~ normal(floor_at, 1);
    to_vector(shifted[k]) ~ normal(linspaced_vector(6, 1, 6), 1);
    below[k] ~ normal(0, 1);
    rising[k] ~ normal(0, 1);
    contrasts[k] ~ normal(0, 1);
    to_vector(interaction[k]) ~ normal(0, 1);
    to_vector(S[k]) ~ normal(0, 1);
    to_vector(L[k]) ~ normal(0, 1);
  }
}
