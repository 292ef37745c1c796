import shutil
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from eqcell import analyze
from eqcell.analysis import report
from eqcell.analysis.simulated import simulate_experiment, simulate_tcc
from eqcell.io.results import Results
from eqcell.simulate.design import Design

MARKUP = """$x^$</script><img src=x onerror="document.title='hacked'"> & "quotes" {{ 7 * 7 }}"""
FORMULA = '=HYPERLINK("x","y")'
TYPES = [
    "CD3D CD3G CD2 TRAC CD3E IL7R TRBC2 LCK CD7 CD5",
    "MS4A1 CD79A CD79B CD19 BANK1 PAX5 CD22 IGHM IGHD TCL1A",
    "LYZ CD14 S100A8 S100A9 FCN1 VCAN CST3 TYROBP CSF1R CD68",
]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A whole analysis of two plates with three empty wells, in which names hold markup and formulas."""
    design = Design(cells=160, genes=150, shares=(0.5, 0.3, 0.2), markers=6, type_switches=6, batches=2)
    tcc = simulate_tcc(simulate_experiment(design))
    place = np.arange(tcc.n_obs)
    tcc.obs_names = [f"{MARKUP}{i}" if i % 2 else f"{FORMULA}{i}" for i in place]
    tcc.obs = tcc.obs[["cell_type", "batch"]].assign(
        plate=1 + place // 96,
        well=[f"{'ABCDEFGH'[i % 96 // 12]}{i % 12 + 1:02d}" if i != 159 else "control" for i in place],
        sample=pd.Categorical(np.array([MARKUP, FORMULA])[place % 2]),
        patient="Confidential",
    )
    tcc.obs["cell_type"] = tcc.obs["cell_type"].astype(str).replace({"type2": MARKUP, "type3": FORMULA})
    transcripts = tcc.uns["transcripts"]
    genes = pd.factorize(transcripts["gene_id"])[0]
    transcripts["symbol"] = [f"{['G', MARKUP, FORMULA][gene % 3]}{gene}" for gene in genes]
    tcc.X = tcc.X.multiply(~np.isin(place, [11, 23, 100])[:, None]).tocsr()
    tcc.X.eliminate_zeros()
    tcc.uns["unfiltered"] = True
    folder = tmp_path_factory.mktemp("run")
    analyze(tcc, folder, labels="cell_type", batch="batch", trajectory=True, title=MARKUP)
    return SimpleNamespace(folder=folder, results=Results(folder), markup=MARKUP, formula=FORMULA)


@pytest.fixture(scope="session")
def blood(tmp_path_factory):
    """A whole analysis of three types of blood cell from four donors, of whose cells half were given interferon."""
    random, place = np.random.default_rng(0), np.arange(480)
    obs = pd.DataFrame({"donor": place // 120, "condition": np.where(place // 60 % 2, "treated", "none")})
    obs = obs.assign(donor="d" + obs["donor"].astype(str), mixed=random.choice(["x", "y", "z"], len(obs)))
    obs = obs.assign(sample=obs["donor"] + obs["condition"]).set_axis([f"cell{i}" for i in place])
    rates = {
        symbol: np.where(place % 3 == kind, 8, 0.02) for kind, symbols in enumerate(TYPES) for symbol in symbols.split()
    }
    rates |= {symbol: np.where(obs["condition"] == "treated", 4, 0.5) for symbol in ("ISG15", "CXCL10")}
    rates |= {"CD25L": 3, "IL2RA": 0.3, "PDCD1": 0.1, "FOXP3": 9 * (place < 2), "NEVER": 0}
    rates |= {f"G{number}": 40 / (number + 5) + 0.5 for number in range(1, 250)}
    counts = sparse.csr_matrix(np.column_stack([random.poisson(rate, len(obs)) for rate in rates.values()]))
    counts = ad.AnnData(counts, obs, pd.DataFrame({"symbol": list(rates)}, [f"ENSG{i}" for i in range(len(rates))]))
    folder = tmp_path_factory.mktemp("blood")
    analyze(counts, folder, labels="mixed", condition="condition", control="none", covariates="donor", doublets=False)
    return SimpleNamespace(folder=folder, results=Results(folder), counts=counts)


@pytest.fixture
def copied(run, tmp_path):
    """Copy the run without the records of some stages."""

    def copy(*without):
        folder = shutil.copytree(run.folder, tmp_path / "copy")
        for stage in without:
            (folder / "info" / f"{stage}.json").unlink()
        return folder

    return copy


@pytest.fixture(scope="session")
def rerun():
    """Record a step anew in a folder, as if it had run on the same matrix."""

    @contextmanager
    def stage(results, step):
        matrices = results.records()[step].matrices
        with results.stage(step) as record:
            record.matrices = matrices
            yield record

    return stage


@pytest.fixture(scope="session")
def written():
    def write(folder, output=None, **options):
        report.run(Results(folder), output=Results(output or folder), **options)
        return ((output or folder) / "report.html").read_text(encoding="utf-8")

    return write


@pytest.fixture(scope="session")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="browser tests need the playwright package")
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("browser tests need chromium on PATH")
    api.expect.set_options(timeout=60_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="session")
def tab(browser):
    """Return the one offline tab of a kind of device. A new one for each test would cost more than the test."""

    @cache
    def of_device(**options):
        page = browser.new_page(offline=True, **options)
        page.set_default_timeout(120_000)
        return page

    return of_device


@pytest.fixture
def opened(tab):
    """Open a folder's report. The test fails if the page logs anything, or asks for anything."""
    faults = []
    with ExitStack() as listening:

        def open_(folder, width=1280, height=900, **options):
            listening.close()
            page, address = tab(**options), (folder / "report.html").as_uri()
            listeners = {
                "console": lambda message: faults.append(message.text),
                "pageerror": lambda error: faults.append(error.stack or error.message),
                "request": lambda request: request.url == address or faults.append(request.url),
            }
            for event, listener in listeners.items():
                page.on(event, listener)
                listening.callback(page.remove_listener, event, listener)
            listening.callback(page.goto, "about:blank")  # or a reload would restore the scrolling and the forms
            page.emulate_media(media="null")
            page.set_viewport_size({"width": width, "height": height})
            page.goto(address)
            page.locator("#waiting").wait_for(state="detached")
            return page

        yield open_
    assert not faults
