"""WBIC from draws that were made at another temperature."""

import math

from arviz_ic.kernels import Array
from arviz_ic.likelihood.scan import Scan
from arviz_ic.methods.tempering.beyond_draws import stakes
from arviz_ic.methods.tempering.extrapolation import extrapolation_error, reweighting
from arviz_ic.methods.tempering.mean import learning, tempered_mean
from arviz_ic.results.estimate import Estimate, Findings, MonteCarlo

LARGEST_ERROR = 2.0  # nats; WBIC itself is seldom nearer than this to the free energy


def from_other_temperature(scan: Scan, drawn_at: float, beta: float) -> tuple[Estimate, Findings]:
    """Refused where the draws show it to be wrong; doubtful where they cannot vouch for it."""

    def refusal(why: str) -> ValueError:
        return ValueError(
            f"WBIC needs draws at beta = 1 / log n = {beta:.4g}, and these are at "
            f"{drawn_at:.4g}. They cannot stand in: {why}. Call fit.wbic(model) to run the "
            "tempered chains. For draws tempered elsewhere, pass sampled_beta=."
        )

    L, error = scan.moments.total, 0.0
    weights, obstacle = reweighting(L, beta - drawn_at)
    if obstacle:
        error = extrapolation_error(scan, beta) if drawn_at == 1 else math.nan
        if not error <= LARGEST_ERROR:
            also = f", and extrapolation could be off by {error:.2g} nats" if error > 0 else ""
            raise refusal(obstacle + also)
        estimate = _extrapolated(L, beta, error)
    else:
        estimate = tempered_mean("reweighted", L, beta, weights)

    peak, unseen = stakes(scan, drawn_at, beta, extrapolating=bool(obstacle))
    if peak.nats > LARGEST_ERROR:
        raise refusal(peak.cause)
    at_stake, reasons = error + sum(stake.nats for stake in unseen), []
    if at_stake > LARGEST_ERROR:
        causes = [stake.cause for stake in unseen if stake.nats >= (at_stake - error) / 5]
        reasons.append(
            f"Without the model, WBIC could be off by about {at_stake:.1f} nats, as tempering "
            f"reaches beyond the draws: {'; '.join(causes)}. Call fit.wbic(model) to be sure."
        )
    return estimate, Findings(variables={"wbic_at_stake": at_stake}, reasons=reasons)


def _extrapolated(L: Array, beta: float, error: float) -> Estimate:
    """E[-L] rises linearly in 1 / beta, at the rate var L, if the posterior is normal."""
    stretch, squares = 1 / beta - 1, (L - L.mean()) ** 2
    value = -L.mean() + stretch * L.var(ddof=1)
    by_chain = -L.mean(axis=1) + stretch * L.var(axis=1, ddof=1)
    return Estimate(
        estimator="extrapolated",
        value=value,
        monte_carlo=MonteCarlo(influence=stretch * squares - L, by_chain=by_chain, watched=L),
        findings=learning(beta, L.var(ddof=1), squares) | Findings(variables={"wbic_bound": error}),
    )
