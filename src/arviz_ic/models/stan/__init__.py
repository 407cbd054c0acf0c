"""Stan, through CmdStan in bulk.

Reading a program: `syntax`, `flow`, `roles`, `supports`. Deriving the weighted one: `rewrite`,
`transforms`, `build`. Running them: `inputs`, `columns`, `process`, `original`, `derived`,
`elementwise`, `weighted`, `chains`.
"""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Files:
    """A program with its executable beside it. Unlike a CmdStanModel, it never compiles."""

    stan_file: Path

    @property
    def exe_file(self) -> Path:
        return self.stan_file.with_suffix(".exe" if os.name == "nt" else "")
