"""Each analysis of an AnnData: its options checked, the methods called, the results named.

The commands and `eqcell.tl` share these.
"""
