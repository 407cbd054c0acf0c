// A distribution of the user's own from an included file, and an implicit uniform prior.
functions {
  #include zero_inflated.stanfunctions
}
data {
  int N;
  array[N] int y;
}
parameters {
  real<lower=0, upper=1> theta;
  real<lower=0> lambda;
}
model {
  lambda ~ gamma(2, 0.5);
  for (count in y) {
    count ~ zero_inflated(theta, lambda);
  }
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = zero_inflated_lpmf(y[n] | theta, lambda);
  }
}
