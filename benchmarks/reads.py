"""Reads to `tcc.h5ad`, beside kb, and piscem with alevin-fry if on PATH: `python benchmarks/reads.py PART FOLDER`.

    prepare_real    writes 8 million reads from a real set, for the parts `real` and `serial`
    prepare         simulates a human-sized reference and its reads, for `droplets`, `distinct`, `plate` and `serial`

The parts `merge` and `calling` need neither.
"""

import gzip
import shutil
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pandas as pd
import peers
import psutil
from isal import igzip
from measure import Cost, cost_of, real_data
from scipy.io import mmread

from eqcell.analysis import count
from eqcell.analysis.simulate import write_reads
from eqcell.analysis.simulated import simulate_experiment
from eqcell.io.classes import ClassRegister, class_matrix, read_classes
from eqcell.io.counts import read_counts
from eqcell.io.memory import machine_memory
from eqcell.io.reference import write_transcripts
from eqcell.io.results import Results
from eqcell.io.tcc import class_transcripts
from eqcell.reads import fastq
from eqcell.reads.barcodes import encode, installed_onlist
from eqcell.reads.grouping import Grouping
from eqcell.reads.kallisto import command
from eqcell.reads.plan import Plan, runs_of
from eqcell.reads.probe import Probe
from eqcell.reads.protocols import PROTOCOLS
from eqcell.reads.shard import CELL, records_of, write_shard
from eqcell.reads.sheet import Sheet, read_sheet
from eqcell.reads.source import unpacked
from eqcell.reads.stages import index
from eqcell.reads.tagging import Tagger
from eqcell.simulate.design import Design

BIN = Path(sys.executable).parent
ONLIST = peers.onlist()
HUMAN = Design(genes=50_000, isoforms=4)


def prepare(folder):
    droplets = replace(HUMAN, cells=3500, depth=3500, droplets=True, read_length=90, empty_droplets=35_000, ambient=15)
    experiment = simulate_experiment(droplets)
    write_reads(experiment, folder / "distinct", onlist=ONLIST)
    like_real = replace(droplets, depth=1800, ambient=8, repeats=0.19, unalignable=0.36)
    write_reads(simulate_experiment(like_real, experiment.transcriptome), folder / "droplets", onlist=ONLIST)
    plate = replace(HUMAN, cells=384, depth=50_000, depth_spread=0.2)
    write_reads(simulate_experiment(plate, experiment.transcriptome), folder / "plate")
    index.run(Results(folder), transcriptome=folder / "droplets/cdna.fa.gz", t2g=folder / "droplets/t2g.tsv")


def prepare_real(folder):
    """Write 40 copies of a real library's 200,000 reads, each copy with two substitutions of its own in the cDNA."""
    source, rng = real_data() / "reads", np.random.default_rng(0)
    lanes = (sorted(source.glob(f"droplet_10xv3_pbmc_chr21/*_{mate}_*")) for mate in ("R1", "R2"))
    tags, cdna = (b"".join(gzip.decompress(lane.read_bytes()) for lane in mate) for mate in lanes)
    cdna, other = np.frombuffer(cdna, np.uint8), np.frombuffer(bytes.maketrans(b"ACGT", b"CGTA"), np.uint8)
    starts, stops = np.flatnonzero(cdna == ord("\n")).reshape(-1, 4)[:, :2].T
    copies = {"R1": [igzip.compress(tags, 3)] * 40, "R2": []}
    for _ in range(40):
        copy, places = cdna.copy(), starts[:, None] + 1 + rng.choice((stops - starts).min() - 1, 2, replace=False)
        copy[places] = other[copy[places]]
        copies["R2"].append(igzip.compress(copy, 3))
    for name, size in {"real": 40, "tenth": 4}.items():
        (folder / name / "reads").mkdir(parents=True, exist_ok=True)
        for mate, members in copies.items():
            (folder / name / f"reads/{mate}.fastq.gz").write_bytes(b"".join(members[:size]))
        (folder / name / "samples.csv").write_text("sample,fastq_1,fastq_2\npbmc,reads/R1.fastq.gz,reads/R2.fastq.gz\n")
    for name, given in {"cdna.fa.gz": "fa.gz", "t2g.tsv": "t2g.tsv"}.items():
        shutil.copyfile(source / f"ref/human_chr21.{given}", folder / "real" / name)
    index.run(Results(folder / "real"), transcriptome=folder / "real/cdna.fa.gz", t2g=folder / "real/t2g.tsv")


def counting(sheet, protocol, reference, scratch):
    flags = ("--protocol", protocol, "--index", reference / "index", "-o", sheet.parent.name)
    return cost_of(BIN / "eqcell", "count", sheet, *flags, cwd=scratch)


def kb(library, reference, scratch):
    given = ("-i", reference / "index/kallisto.idx", "-g", library / "t2g.tsv", *sorted((library / "reads").iterdir()))
    flags = ("-x", "10xv3", "--strand", "forward", "-t", psutil.cpu_count(), "--tcc", "--h5ad", "-o", "kb")
    return cost_of(BIN / "kb", "count", *flags, *given, cwd=scratch)


def differing(ours, folder):
    """Count the entries in which raw TCCs differ from those that kb left in a folder."""
    register = ClassRegister(len(ours.uns["transcripts"]))
    theirs = mmread(folder / "cells_x_tcc.mtx"), (folder / "cells_x_tcc.barcodes.txt").read_text().split()
    classes = class_transcripts(ours), read_classes(folder / "cells_x_tcc.ec.txt", len(ours.uns["transcripts"]))
    entries = [
        pd.Series(sign * counts.data, encode(barcodes)[counts.row] << 31 | register.add(own)[counts.col])
        for sign, (counts, barcodes), own in zip(
            (1, -1), [(ours.X.tocoo(), ours.obs["barcode"]), theirs], classes, strict=True
        )
    ]
    return np.count_nonzero(pd.concat(entries).groupby(level=0).sum())


def alevin_fry(library, reference, scratch):
    """Time piscem, then alevin-fry to gene counts. The index is built once, and the on-list unpacked, beforehand."""
    threads, (first, second) = ("-t", psutil.cpu_count()), sorted((library / "reads").iterdir())
    if not (built := reference / "piscem").exists():
        (scratch / "new").mkdir()
        cost_of("piscem", "build", "-s", library / "cdna.fa.gz", *threads, "-o", "new/index", cwd=scratch)
        shutil.move(scratch / "new", built)
    (scratch / "list").write_bytes(gzip.decompress(ONLIST.read_bytes()))
    genes = pd.read_csv(library / "t2g.tsv", sep="\t", header=None, usecols=[0, 1])
    genes.to_csv(scratch / "t2g", sep="\t", header=False, index=False)
    steps = [
        ("piscem", "map-sc", "-i", built / "index", "-g", "chromium_v3", "-1", first, "-2", second, "-o", "map"),
        ("alevin-fry", "generate-permit-list", "-i", "map", "-d", "fw", "-u", "list", "-o", "fry"),
        ("alevin-fry", "collate", "-i", "fry", "-r", "map"),
        ("alevin-fry", "quant", "-i", "fry", "-m", "t2g", "-r", "cr-like", "-o", "genes"),
    ]
    costs = [cost_of(*step, *threads, cwd=scratch) for step in steps]
    print(f"piscem alone: {costs[0]}")
    return Cost(sum(cost.wall for cost in costs), max(cost.peak_gb for cost in costs))


def beside_peers(library, reference):
    with TemporaryDirectory(dir=library) as name:
        scratch = Path(name)
        ours, results = counting(library / "samples.csv", "10xv3", reference, scratch), Results(scratch / library.name)
        print(f"eqcell count, of {results.records()['merge'].figures['reads']:,} reads: {ours}", flush=True)
        cost, raw = kb(library, reference, scratch), read_counts(results.folder / "raw/tcc.h5ad")
        print(f"kb count --tcc --h5ad: {cost}, {cost.wall / ours.wall:.1f} times as long")
        print(f"{differing(raw, scratch / 'kb/counts_unfiltered'):,} of {raw.X.nnz:,} entries differ", flush=True)
        if shutil.which("piscem") and shutil.which("alevin-fry"):
            cost = alevin_fry(library, reference, scratch)
            print(f"piscem and alevin-fry: {cost}, {cost.wall / ours.wall:.1f} times as long")


def droplets(folder):
    beside_peers(folder / "droplets", folder)


def distinct(folder):
    beside_peers(folder / "distinct", folder)


def real(folder):
    with TemporaryDirectory(dir=folder) as scratch:
        for label in ("to warm up", "again"):
            print(f"A tenth, {label}: {counting(folder / 'tenth/samples.csv', '10xv3', folder / 'real', scratch)}")
    beside_peers(folder / "real", folder / "real")


def serial(folder):
    """Time each thread of a job apart, on whichever sets are prepared. The slowest lone one bounds the whole."""
    for library, reference in ((folder / "real", folder / "real"), (folder / "droplets", folder)):
        if (reference / "index").exists():
            nanoseconds = pd.Series(by_thread(runs_of(read_sheet(library / "samples.csv"))[0], reference)) * 1e9
            for label, spent in nanoseconds.items():
                print(f"{library.name}: {label}: {spent:.0f} ns a read, {spent / nanoseconds.sum():.0%}")


def by_thread(run, reference, count=200):
    """Return the seconds that each part takes for a read, over a run's first `count` blocks."""

    def timed(items):
        start, made = time.thread_time(), list(items)
        return made, time.thread_time() - start

    seconds, onlist = {}, installed_onlist(PROTOCOLS["10xv3"].onlist)
    blocks = list(islice(fastq.read_blocks(run.sources), count))
    for mate, source in enumerate(run.sources, 1):
        unpacking = timed(map(len, islice(unpacked(source, fastq.BLOCK), count)))[1]
        sizes, both = timed(map(len, islice(fastq._blocks(unpacked(source, fastq.BLOCK), source), count)))
        parsing = both - unpacking
        seconds |= {f"unpacking file {mate}": unpacking / sum(sizes), f"parsing file {mate}": parsing / sum(sizes)}
    with TemporaryFile() as tags:
        grouping = Grouping(reference / "index/kallisto.idx", machine_memory())
        tagger = Tagger(PROTOCOLS["10xv3"], grouping, onlist, tags)
        tagger.split(run, blocks[0]).cdna[0].fasta()  # loads the kernels
        splits, splitting = timed(tagger.split(run, block) for block in blocks)
        numbering = timed(map(tagger.tag, splits))[1] + timed(fastq._check_names(b, run.sources, 0) for b in blocks)[1]
    return seconds | {"grouping, on all threads": splitting / tagger.seen, "numbering": numbering / tagger.seen}


def plate(folder):
    wells = sorted((folder / "plate/reads").iterdir())
    with TemporaryDirectory(dir=folder) as scratch:
        ours = counting(folder / "plate/samples.csv", "smartseq2", folder, scratch)
        options = ("-i", folder / "index/kallisto.idx", "-x", "BULK", "--unstranded", "-o", Path(scratch, "bus"))
        each = np.mean([cost_of(*command("bus", *options, well)).wall for well in wells[:2]])
    peer = each * len(wells) / psutil.cpu_count()
    print(f"eqcell count: {ours.wall:.0f} s. A kallisto for each cell: {each:.1f} s each, {peer:.0f} s on all cores.")


def merge(folder):
    """Merge UMIs of made-up cells over a million classes, at two sizes."""
    rng, n_classes, n_transcripts = np.random.default_rng(0), 1_000_000, 200_000
    members = rng.integers(1, 10, (n_classes, 3)).cumsum(axis=1)
    members += (np.arange(n_classes) % (n_transcripts - 30))[:, None]
    classes = class_matrix(np.arange(n_classes + 1) * 3, members.ravel(), n_transcripts)
    ids = pd.Series(np.arange(n_transcripts)).map("T{}".format)
    genes = pd.Series(np.arange(n_transcripts) // 16).map("G{}".format)
    table = pd.DataFrame({"id": ids, "gene_id": genes, "symbol": genes, "length": 1000, "spike_in": False})
    figures = {"reads": 1, "unusable": 0, "alerts": [], "fragment_lengths": []}
    for n_cells in (10_000, 100_000):
        with TemporaryDirectory(dir=folder) as name:
            scratch, cells = Path(name), np.zeros(n_cells, CELL)
            cells["barcode"], cells["reads"] = rng.choice(4**16, n_cells, replace=False), 1000
            np.save(scratch / "onlist.npy", np.sort(cells["barcode"]))
            shards = [scratch / f"shard_{i}.h5" for i in range(4)]
            for shard in shards:
                draws = (rng.integers(0, (n_cells, 4**12, n_classes), (250_000, 3)).T for _ in range(n_cells // 1000))
                write_shard(shard, (records_of(*draw, 1) for draw in draws), cells, classes, figures)
            write_transcripts(table, scratch / "transcripts.tsv")
            plan = Plan(Sheet("sheet", {"sample": ["a"]}, [], False), PROTOCOLS["10xv3"], Probe([], []), [])
            plan.save(scratch / "plan.json")
            flags = ("--transcripts", scratch / "transcripts.tsv", "--onlist", scratch / "onlist.npy", "-o", scratch)
            cost = cost_of(BIN / "eqcell", "stage", "merge", scratch / "plan.json", *shards, *flags)
            merged = read_counts(scratch / "raw/tcc.h5ad")
            size = (merged.X.data.nbytes + merged.X.indices.nbytes + merged.var.memory_usage(deep=True).sum()) / 1e9
            print(f"{merged.shape}, {merged.X.nnz:,} non-zeros, {size:.2f} GB: {cost}")


def calling(folder):
    """Call simulated droplets with barcode errors and ten empty ones for each cell."""
    base = Design(cells=500, genes=1000, depth=1000, droplets=True, read_length=50, empty_droplets=5000, errors=0.005)
    for design in (base, replace(base, ambient=100, depth_spread=0.9), replace(base, ambient=250, depth=1500)):
        out = folder / "calling"
        write_reads(simulate_experiment(design), out)
        files = {"transcriptome": out / "cdna.fa.gz", "t2g": out / "t2g.tsv", "barcodes": out / "onlist.txt"}
        called = count.run(out / "samples.csv", Results(out / "results"), protocol="10xv3", **files).obs["barcode"]
        true = pd.read_csv(out / "truth/cells.csv")["barcode"]
        print(
            f"depth {design.depth:g}, spread {design.depth_spread:g}, ambient {design.ambient:g}: "
            f"{true.isin(called).mean():.1%} of cells called, {1 - called.isin(true).mean():.1%} of calls empty"
        )
        shutil.rmtree(out)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (prepare, droplets, distinct, prepare_real, real, serial, plate, merge, calling)
    }
    if len(sys.argv) != 3 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    parts[sys.argv[1]](Path(sys.argv[2]).resolve())
