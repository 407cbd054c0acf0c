"""The architecture page's own example, added to a copy of the package as the page says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import arviz as az
import pytest

import arviz_ic as azic

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
USE = """import arviz_ic as azic; from arviz_ic.interface.cli import main
main(["misfit", "centered_eight", "--out", "result.nc"])
main(["compare", "result.nc", "non_centered_eight", "--ic", "misfit", "--out", "table.nc"])
print(azic.load("table.nc").misfit["result"])"""


def test_a_criterion_is_one_module_and_one_import(tmp_path):
    package = shutil.copytree(Path(azic.__file__).parent, tmp_path / "arviz_ic")
    (module,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (package / "criteria" / "misfit.py").write_text(module)
    with (package / "__init__.py").open("a") as file:
        file.write("from arviz_ic.criteria.misfit import misfit\n")
    printed = subprocess.check_output([sys.executable, "-c", USE], cwd=tmp_path, text=True)
    assert printed.startswith("Misfit\n") and "Comparison by Misfit" in printed
    ll = az.load_arviz_data("centered_eight")["log_likelihood"]["obs"]
    assert float(printed.split()[-1]) == pytest.approx(-2 * float(ll.sum("school").mean()))
