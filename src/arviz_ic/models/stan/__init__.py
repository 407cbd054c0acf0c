"""Stan, through CmdStan in bulk.

Reading a program: `syntax`, `flow`, `roles`, `supports`. Deriving the weighted one: `rewrite`,
`build`. Running them: `inputs`, `columns`, `process`, `original`, `derived`, `weighted`, `chains`.
"""
