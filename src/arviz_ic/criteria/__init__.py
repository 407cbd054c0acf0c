"""One module per criterion, all of one shape: its record, a scan, an estimate, a result.

In formulas, l is one observation's log-likelihood at one draw, L its sum over observations,
and D = -2 L. `kernels.moments` and `kernels.psis` define the sums.
"""
