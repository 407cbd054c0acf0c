import pytest

from tests import zoo


@pytest.fixture
def pm():
    return zoo.need("pymc")


@pytest.fixture
def numpyro():
    return zoo.need("numpyro")
