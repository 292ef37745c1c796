"""Size and speed of the report: the time to write it, to open it, and to answer a click.

    python benchmarks/report.py FOLDER [CELLS]

It analyses Kang's donors into FOLDER, repeats their cells to a million (9 GB of disk), and measures both pages.
Folders that are there already are used again. It needs playwright, and chromium on PATH.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata.io import sparse_dataset
from measure import cost_of, real_data
from scipy import sparse

EQCELL = [sys.executable, "-m", "eqcell"]
CELLS, SWITCHES = 1_000_000, 200
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ACTIONS = {
    "pick a gene": "all('#markers tr.pickable')[turn + 1].click()",
    "colour by a gene": "all('#selection td button')[turn].click()",
    "find an alias": "set('#cells input', {value: ['CD20', 'PD-1', 'CD25', 'CD16', 'IP-10'][turn]}, 'input', 'change')",
    "recolour": "set('#cells select', {selectedIndex: 4 - turn}, 'change')",
    "open the tree": "all('.legend .fold:enabled')[0].click()",
    "select a group": "[...all('.legend .pick')].at(-1 - turn % 2).click()",
    "zoom": "all('#cells .tools button')[2 + turn % 2].click()",
    "split the map": "set('[aria-label^=Split]', {selectedIndex: 1 + turn % 2}, 'change')",
    "sort the markers": "all('#markers thead button')[turn].click()",
    "search": "set('#markers input', {value: 'cd79a'.slice(0, turn + 1)}, 'input')",
    "compare a group": "set('#comparison select', {selectedIndex: 1 - turn % 2}, 'change')",
    "pick a hit": "all('#comparison tr.pickable')[turn + 1].click()",
}
# From the event to the end of the frame that shows its result.
TIMED = """async (turn) => {
    const all = (selector) => document.querySelectorAll(selector);
    const set = (selector, changes, ...events) =>
        events.forEach((name) => Object.assign(all(selector)[0], changes).dispatchEvent(new Event(name)));
    const start = performance.now();
    ACTION;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def repeat(small: Path, large: Path, size: int) -> None:
    """Copy a results folder with its cells repeated, each copy a little aside on the map."""
    shutil.copytree(small, large, ignore=shutil.ignore_patterns("study.h5ad"), dirs_exist_ok=True)
    genes, random = ad.read_h5ad(small / "genes.h5ad"), np.random.default_rng(0)
    copies = -(-size // genes.n_obs)
    rows = np.tile(np.arange(genes.n_obs), copies)
    names = [f"{name}_{copy}" for copy in range(copies) for name in genes.obs_names]
    _repeat_matrix(genes, rows, names, large / "genes.h5ad")

    cells = pd.read_csv(small / "cells.csv").iloc[rows].assign(cell=names)
    cells[["umap_1", "umap_2"]] += random.normal(0, 0.1, (len(rows), 2))
    cells.round(4).to_csv(large / "cells.csv", index=False)
    _made_up_switches(large, names, random)


def _repeat_matrix(genes: ad.AnnData, rows: np.ndarray, names: list[str], path: Path) -> None:
    """Write the matrices block by block, so that they are never in memory."""
    obsm = {key: value[rows] for key, value in genes.obsm.items()}
    ad.AnnData(obs=genes.obs.iloc[rows].set_axis(names), var=genes.var, obsm=obsm, varm=genes.varm).write_h5ad(path)
    copies, on = len(rows) // genes.n_obs, sparse.csc_matrix(genes.layers["on"])
    blocks = {
        "X": (genes.X for _ in range(copies)),
        "layers/on": (sparse.vstack([on[:, i : i + 500]] * copies, "csc") for i in range(0, genes.n_vars, 500)),
    }
    with h5py.File(path, "a") as file:
        for key, parts in blocks.items():
            ad.io.write_elem(file, key, next(parts), dataset_kwargs={"indptr_dtype": "int64"})
            for part in parts:
                sparse_dataset(file[key]).append(part)


def _made_up_switches(folder: Path, names: list[str], random: np.random.Generator) -> None:
    """Add switches with random sides for a third of the cells, which compress as badly as any."""
    genes = [f"gene{number}" for number in range(SWITCHES)]
    draws = (random.integers(6, size=(len(names), 1), dtype=np.int8) for _ in genes)
    sides = sparse.hstack([sparse.csc_matrix(draw * (draw < 3)) for draw in draws], "csc")
    table = pd.DataFrame({"gene": genes, "rank": range(1, SWITCHES + 1), "fdr": 0.01, "symbol": genes, "effect": 0.5})
    shares = pd.DataFrame({"gene": genes, "kind": "transcript", "name": "a", "transcripts": "a"})
    table.assign(cells_a=len(names) // 6, cells_b=len(names) // 6).to_csv(folder / "isoforms.csv", index=False)
    shares.assign(share_a=1, share_b=1).to_csv(folder / "isoform_shares.csv", index=False)
    ad.AnnData(sides, pd.DataFrame(index=names), table.set_index("gene")).write_h5ad(folder / "isoform_sides.h5ad")
    record, files = folder / "info/isoforms.json", ["isoforms.csv", "isoform_shares.csv", "isoform_sides.h5ad"]
    record.write_text(json.dumps(json.loads(record.read_text()) | {"skipped": None, "files": files}))


def measure(results: Path) -> None:
    from playwright.sync_api import sync_playwright

    info = real_data() / "gene_info/Homo_sapiens.excerpt.gene_info.gz"
    cost, path = cost_of(*EQCELL, "report", results, "--gene-info", info), results.resolve() / "report.html"
    print(f"{results.name}: {path.stat().st_size / 1e6:.1f} MB, written in {cost}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, device_scale_factor=2, offline=True)
        (session := page.context.new_cdp_session(page)).send("Performance.enable", {"timeDomain": "threadTicks"})

        def worked() -> float:
            """Return the CPU seconds of the page's main thread so far, which other programs hardly change."""
            return next(
                one["value"] for one in session.send("Performance.getMetrics")["metrics"] if one["name"] == "ThreadTime"
            )

        start = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#waiting").wait_for(state="detached", timeout=120_000)
        print(f"  opens in {time.perf_counter() - start:.2f} s ({worked():.2f} s of the main thread)")
        for name, action in ACTIONS.items():
            section = next((name for name in ("#markers", "#comparison") if name in action), "#cells")
            page.locator(f"{section} .explorer").scroll_into_view_if_needed()
            page.wait_for_timeout(200)
            before, times = worked(), [page.evaluate(TIMED.replace("ACTION", action), turn) for turn in range(5)]
            print(
                f"  {name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms "
                f"({1000 * (worked() - before) / len(times):.0f} ms of the main thread)"
            )


def main(folder: Path, size: int = CELLS) -> None:
    small, large = folder / "kang", folder / f"cells_{size}"
    if not small.exists():
        design = ["--condition", "condition", "--control", "CTRL", "--covariates", "donor", "--labels", "cell_type"]
        cost_of(*EQCELL, "analyze", real_data() / "studies/kang_pbmc_donors.h5ad", *design, "-o", small)
    if not large.exists():
        repeat(small, partial := large.with_suffix(".partial"), size)
        partial.rename(large)
    measure(small)
    measure(large)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
