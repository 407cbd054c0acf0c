"""BPIC needs a library's derivatives. `tests/models` tries it with every one."""

import pytest

import arviz_ic as azic
from tests import zoo
from tests.known import Gaussian, within_mcse

CASE = Gaussian.regression(60, 3, prior_sd=0.5, true_noise=2)


def test_closed_form_for_a_wrong_model():
    result = azic.bpic(CASE.fit(), zoo.linear("pymc", CASE))
    assert result.p == pytest.approx(CASE.bpic_bias, abs=0.08)
    assert within_mcse(result, -2 * CASE.moments()[0] + 2 * CASE.bpic_bias)


def test_a_plain_function_is_refused():
    with pytest.raises(TypeError, match="derivatives"):
        azic.bpic(CASE.fit(), CASE.function)
