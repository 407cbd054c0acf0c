data {
  int N;
  vector[N] y;
}
parameters {
  real b;
}
model {
  b ~ std_normal();
  y ~ normal(square(b), 1);
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = normal_lpdf(y[n] | square(b), 1);
  }
}
