import pytest

from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.simulate.design import Design


@pytest.fixture(scope="session")
def simulated():
    """Make an experiment and its TCCs, with differential expression and a tenfold range of depth."""

    def make(**settings):
        usual = {
            "cells": 200,
            "genes": 200,
            "depth": 6000,
            "depth_spread": 0.6,
            "expression_spread": 1,
            "effect_share": 0.2,
        }
        experiment = simulate_experiment(Design(**usual | settings))
        return experiment, simulate_tcc(experiment)

    return make
