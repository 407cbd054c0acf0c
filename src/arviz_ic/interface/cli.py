"""The `arviz-ic` command."""

import argparse
import gc
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import arviz as az

from arviz_ic.comparison.compare import compare
from arviz_ic.comparison.weights import METHODS
from arviz_ic.data.fit import ARVIZ_0
from arviz_ic.errors import warnings_held_back
from arviz_ic.interface.flags import Flag, flags_of
from arviz_ic.interface.saving import save
from arviz_ic.results.criterion import CRITERIA
from arviz_ic.results.files import check_target
from arviz_ic.version import __version__

EXAMPLES = ("centered_eight", "non_centered_eight")  # those that ArviZ need not download
FIT = (
    f"a netCDF file, a Zarr store, Stan CSV files or their folder, or one of {', '.join(EXAMPLES)}"
)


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
            _check_out(Path(out).expanduser().resolve(), fits)
        with warnings_held_back():  # the summary says it all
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
    offered = _offered()
    purposes = {name: CRITERIA[name].purpose for name in offered}
    for name, purpose in (purposes | {"compare": "rank fits or saved results"}).items():
        command = commands.add_parser(
            name, help=purpose.replace("%", "%%"), argument_default=argparse.SUPPRESS
        )
        command.add_argument("fits", metavar="FIT", nargs="+", help=FIT)
        command.add_argument("--out", metavar="FILE.nc", help="also save the answer as netCDF")
        for flag in offered[name] if name in offered else _all_flags().values():
            command.add_argument(flag.name, **flag.form)
    command.add_argument("--ic", choices=list(offered), help="default: waic")
    command.add_argument("--method", choices=list(METHODS), help="default: stacking")
    command.add_argument("--reference", metavar="NAME", help="take differences from this model")
    command.add_argument(
        "--no-check-data", dest="check_data", action="store_false", help="trust the observed values"
    )
    return parser


def _offered() -> dict[str, list[Flag]]:
    return {name: flags_of(c.function) for name, c in CRITERIA.items() if not c.needs_model}


def _all_flags() -> dict[str, Flag]:
    return {flag.keyword: flag for flags in _offered().values() for flag in flags}


def _check_out(target: Path, fits: list[str]) -> None:
    check_target(target)
    if target in (Path(fit).expanduser().resolve() for fit in fits):
        raise ValueError(f"--out would replace the input {str(target)!r}. Choose another path.")


def _fit(name: str) -> Any:
    return az.load_arviz_data(name) if name in EXAMPLES and not Path(name).exists() else name


def _names(paths: list[str]) -> list[str]:
    if len(set(paths)) < len(paths):
        raise ValueError("A fit is given twice. Name each one once.")
    stems = [Path(path).stem for path in paths]
    return stems if len(set(stems)) == len(stems) else paths


def _as_flags(message: str) -> str:
    """Messages show Python keywords; here the user needs the flags."""
    message = message.replace("check_data=False", "--no-check-data")
    for keyword, flag in _all_flags().items():
        if not flag.is_switch:
            message = re.sub(rf"""(?<!\()\b{keyword}=(?=['"\w\[])""", f"{flag.name} ", message)
            message = re.sub(rf"(?<!\()\b{keyword}=", flag.name, message)
    return message


if __name__ == "__main__":
    run()
