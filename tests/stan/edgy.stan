data {
  int N;
  vector[N] y;
  int shifted;
}
parameters {
  real b;
}
model {
  b ~ std_normal();
  for (n in 1 : N) {
    target += shifted ? -sqrt(exp(b) - y[n]) : uniform_lpdf(y[n] | 0, exp(b));
  }
}
generated quantities {
  vector[N] log_lik;
  for (n in 1 : N) {
    log_lik[n] = shifted ? -sqrt(exp(b) - y[n]) : uniform_lpdf(y[n] | 0, exp(b));
  }
}
