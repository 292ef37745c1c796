import pytest

import eqcell
from eqcell.analysis.simulated import simulate_genes
from eqcell.simulate.design import Design


@pytest.fixture(scope="session")
def simulate():
    def simulated(**settings):
        return simulate_genes(Design(**{"cells": 400, "genes": 300, "markers": 5, "effect_share": 0} | settings))

    return simulated


@pytest.fixture(scope="session")
def found(simulate):
    """Four types with five markers each, after `tl.markers`. Do not change it."""
    return eqcell.tl.markers(simulate(depth=6000), copy=True)
