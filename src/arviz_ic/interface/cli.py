"""The `arviz-ic` command."""

import argparse
import gc
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import arviz as az

from arviz_ic.comparison.compare import compare
from arviz_ic.comparison.weights import METHODS
from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.errors import ReliabilityWarning
from arviz_ic.interface.netcdf import check_target, save
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.version import __version__

EXAMPLES = ("centered_eight", "non_centered_eight")  # those that ArviZ need not download
FIT = (
    f"a netCDF file, a Zarr store, Stan CSV files or their folder, or one of {', '.join(EXAMPLES)}"
)
COMMANDS = {
    "waic": "WAIC, cross-checked by PSIS-LOO",
    "dic": "DIC with the variance or the predictive penalty",
    "wbic": "WBIC, where the draws allow it",
    "loo": "PSIS-LOO",
}
# Each option is the keyword of the same name; the commands that take it, then its form
OPTIONS: dict[str, tuple[Sequence[str], dict[str, Any]]] = {
    "var_name": ([*COMMANDS], {"action": "append", "help": "variable to score; repeatable"}),
    "combine": ([*COMMANDS], {"choices": ["concat", "sum"], "help": "how to join variables"}),
    "sum_dims": ([*COMMANDS], {"action": "append", "help": "dim to sum over; repeatable"}),
    "group_by": ([*COMMANDS], {"help": "coordinate whose groups are scored whole"}),
    "threads": ([*COMMANDS], {"type": int, "help": "default: the CPUs available"}),
    "reff": (["waic", "dic", "loo"], {"type": float, "help": "relative efficiency of the draws"}),
    "penalty": (["dic"], {"choices": ["variance", "predictive"], "help": "DIC's penalty"}),
    "sampled_beta": (["wbic"], {"type": float, "help": "temperature of draws tempered elsewhere"}),
    "n_obs": (["wbic"], {"type": int, "help": "WBIC's number of observations"}),
}


def run() -> None:
    """The command as a process of its own, which can skip work that outlasts a small fit's."""
    gc.freeze()  # no collection need ever search all that ArviZ imported
    if ARVIZ_0:
        az.Numba.disable_numba()  # ESS would load compiled code
    sys.exit(main())


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command, fits, out = options.pop("command"), options.pop("fits"), options.pop("out", None)
    try:
        if out:
            check_target(Path(out).expanduser().resolve())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ReliabilityWarning)  # the summary says it all
            if command == "compare":
                value = compare(dict(zip(_names(fits), map(_fit, fits), strict=True)), **options)
            else:
                value = CRITERIA[command].function(fits if fits[1:] else _fit(fits[0]), **options)
        try:  # a closed pipe must not lose the file, nor a full disk the printout
            if out:
                save(value, out)
        finally:
            print(value.ic.summary())
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        print(f"arviz-ic: {_as_flags(' '.join(str(error).split()))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="arviz-ic", description="Score and compare Bayesian fits."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in (COMMANDS | {"compare": "rank fits or saved results"}).items():
        command = commands.add_parser(name, help=purpose, argument_default=argparse.SUPPRESS)
        command.add_argument("fits", metavar="FIT", nargs="+", help=FIT)
        command.add_argument("--out", metavar="FILE.nc", help="also save the answer as netCDF")
        for keyword, (takers, form) in OPTIONS.items():
            if name in (*takers, "compare"):
                command.add_argument(_flag(keyword), **form)
        if name != "loo":
            command.add_argument("--no-loo", dest="loo", action="store_false", help="skip PSIS-LOO")
    command.add_argument("--ic", choices=list(COMMANDS), help="default: waic")
    command.add_argument("--method", choices=list(METHODS), help="default: stacking")
    command.add_argument(
        "--no-check-data", dest="check_data", action="store_false", help="trust the observed values"
    )
    return parser


def _fit(name: str) -> Any:
    return az.load_arviz_data(name) if name in EXAMPLES and not Path(name).exists() else name


def _names(paths: list[str]) -> list[str]:
    if len(set(paths)) < len(paths):
        raise ValueError("A fit is given twice. Name each one once.")
    stems = [Path(path).stem for path in paths]
    return stems if len(set(stems)) == len(stems) else paths


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def _as_flags(message: str) -> str:
    """Messages show Python keywords; here the user needs the flags."""
    message = message.replace("check_data=False", "--no-check-data")
    return re.sub(rf"(?<!\()\b({'|'.join(OPTIONS)})=(?=(')?)", _replacement, message)


def _replacement(found: re.Match[str]) -> str:
    return _flag(found[1]) + (" " if found[2] else "")


if __name__ == "__main__":
    run()
