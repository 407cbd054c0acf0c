"""Calls stanc, and compiles derived programs into a cache of their own."""

import hashlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import cmdstanpy
import platformdirs
from filelock import FileLock

from arviz_ic.models.cache import Programs
from arviz_ic.models.stan import Files

FINISHED = "finished"  # a mark, as an interrupted compile can leave half an executable
CANONICAL = (
    "--auto-format",
    "--canonicalize=deprecations,includes,parentheses,braces,strip-comments",
    "--max-line-length=1000000",
    "--allow-undefined",
)


def stanc(*arguments: str, source: str = "") -> str:
    command = [str(Path(cmdstanpy.cmdstan_path(), "bin", "stanc")), *arguments]
    done = subprocess.run(
        command, input=source, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise ValueError(f"stanc says:\n{done.stderr.strip()}")
    return done.stdout


def canonical(path: Path, included: list[str]) -> str:
    """A program in one standard layout, with the files that it includes in place."""
    # CmdStanPy tells which files were included, but not on which paths it found them.
    folders = [path.parent, *(folder for file in included for folder in Path(file).parents)]
    paths = ",".join(map(str, dict.fromkeys(folders)))
    return stanc(*CANONICAL, f"--include-paths={paths}", str(path))


def source_of(model: Any, programs: Programs) -> str:
    """The canonical source of a CmdStanModel, or of a program's Files."""
    path = Path(model.stan_file)
    if b"#include" not in (text := path.read_bytes()):
        return programs.get("source", text, lambda: canonical(path, []))
    known = isinstance(model, cmdstanpy.CmdStanModel)
    return canonical(path, model.src_info()["included_files"] if known else [])


def suffixes(functions: str) -> dict[str, str]:
    """Whether each distribution, Stan's or the program's own, has a "pdf" or a "pmf"."""
    return _built_in() | dict(re.findall(r"^ *real (\w+)_l(p[dm]f)\(", functions, re.M))


@cache
def _built_in() -> dict[str, str]:
    return dict(re.findall(r"^(\w+): l(p[dm]f)", stanc("--dump-stan-math-distributions"), re.M))


def is_compiled(source: str) -> bool:
    files = place(source)
    return files.exe_file.exists() and files.stan_file.with_name(FINISHED).exists()


def compiled(source: str) -> Path:
    """The executable of a derived program. Processes that need the same one wait for each other."""
    files = place(source)
    if is_compiled(source):
        return files.exe_file
    program = files.stan_file
    try:
        program.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            error.errno,
            f"Cannot create {program.parent}, where compiled Stan programs are kept. Set the "
            "environment variable ARVIZ_IC_CACHE to a folder that you can write to.",
        ) from None
    with FileLock(program.with_name("lock")):
        if not is_compiled(source):
            program.write_text(stanc("--auto-format", "-", source=source), encoding="utf-8")
            cmdstanpy.compile_stan_file(program, force=True)
            program.with_name(FINISHED).touch()
    return files.exe_file


def place(source: str) -> Files:
    root = os.environ.get("ARVIZ_IC_CACHE") or platformdirs.user_cache_dir("arviz-ic")
    # An executable is linked against the CmdStan that built it.
    identity = f"{cmdstanpy.cmdstan_path()}{cmdstanpy.cmdstan_version()}{source}"
    folder = hashlib.sha256(identity.encode()).hexdigest()[:24]
    return Files(Path(root, "stan", folder, "weighted.stan").resolve())
