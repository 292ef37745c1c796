"""Checking the first reads of each run against the protocol, with no index, and telling the protocol from them."""

from collections import Counter

import numpy as np

from eqcell.errors import InputError
from eqcell.reads.barcodes import installed_onlist
from eqcell.reads.glimpse import Glimpse
from eqcell.reads.kallisto import KMER
from eqcell.reads.protocols import PROTOCOLS, Protocol, Segment

FEWEST_READS = 100  # fewer say nothing about a run
LISTED_SHARE = 0.25  # a right on-list holds about 0.9 of the reads' barcodes, a wrong one under 0.02
SAME_UMI = 0.2  # the most that two reads may share a UMI by chance: about 0.005 for four bases, 0.9 for poly-T
_SWITCH_OLIGO = "TTTCTTATAT"  # follows the UMI in 10x's 5' kits
_CEL_SEQ = [PROTOCOLS[name] for name in ("celseq", "celseq2", "celseqnoumi", "sortseq")]


def recognise(reads: Glimpse) -> list[str]:
    """Return the protocols whose marks the reads show: an on-list, an adapter or a tag. Smart-seq2 has none."""
    if reads.share(0, 0, PROTOCOLS["smartseq3"].tag) > 0.05:
        return ["smartseq3"]
    if len(reads.files) == 2 and (barcoded := _recognise_barcodes(reads)):
        return barcoded
    # The shorter UMI goes first, since template switching often adds a fourth G.
    return [name for name, start in (("strtc1", 5), ("strt", 6)) if reads.share(0, start, "GGG") > 0.7][:1]


def _recognise_barcodes(reads: Glimpse) -> list[str]:
    if linked := [p.name for p in PROTOCOLS.values() if p.linker and len(reads.linked(p)) > 0.3 * len(reads)]:
        return linked
    for name in ("10x5p", "10x5pv3"):
        if reads.share(0, PROTOCOLS[name].shortest(0), _SWITCH_OLIGO) > 0.5:
            return [name]
    poly_t = reads.poly_t_start()
    if reads.length(0) >= 26:
        tenx = [p for p in PROTOCOLS.values() if p.onlist and not (poly_t and p.strand == "reverse")]
        shares = {p.name: reads.share_listed(p, installed_onlist(p.onlist)) for p in tenx}
        if (best := max(shares.values())) > LISTED_SHARE:
            return [name for name, share in shares.items() if share == best]
    return [p.name for p in _CEL_SEQ if poly_t == p.shortest(0) and _names_wells(reads, p.barcode, 384)]


def _names_wells(reads: Glimpse, segments: list[Segment], wells: int) -> bool:
    """Tell whether these bases take hardly more values than a plate has wells, over many reads."""
    return sum(n for _, n in Counter(reads.cut(segments)).most_common(wells)) > 0.7 * len(reads) > 700


def choose_protocol(reads: Glimpse) -> Protocol:
    """Return the only protocol that the reads allow."""
    if len(reads) < FEWEST_READS:
        raise InputError(f"{reads.names[0]} has too few reads to tell the protocol. Give --protocol.")
    names = recognise(reads) or _guess(reads)
    if len(names) != 1:
        advice = _advice(reads) or f"Give --protocol: {', '.join(PROTOCOLS)}, or a layout."
        raise InputError(f"{reads.names[0]}: --protocol auto cannot tell the protocol from the reads. {advice}")
    return PROTOCOLS[names[0]]


def _guess(reads: Glimpse) -> list[str]:
    """For reads without marks: Drop-seq by its short barcode read, and Smart-seq2 if all reads are cDNA alone."""
    lengths = [reads.length(file) for file in range(len(reads.files))]
    if len(lengths) == 2 and lengths[0] in (20, 21) and lengths[1] >= KMER and reads.poly_t_start() is None:
        return ["dropseq"]
    plain = len(lengths) <= 2 and min(lengths) >= KMER and all(_is_cdna(reads, file) for file in range(len(lengths)))
    return ["smartseq2"] if plain else []


def _is_cdna(reads: Glimpse, file: int) -> bool:
    """Tell whether a file's reads have no fixed bases, no poly-T, and no barcode: a start that varies too little."""
    poly_t = sum("T" * 10 in bases[10:70] for bases in reads.files[file]) / len(reads)
    early, late = (len(set(reads.cut([Segment(file, start, start + 12)]))) for start in (0, KMER - 12))
    return bool(poly_t < 0.2 and reads.composition(file).max() < 0.8 and early > 0.8 * late)


def check_reads(reads: Glimpse, protocol: Protocol, onlist: np.ndarray | None) -> list[str]:
    """Refuse reads that the protocol cannot be right for, naming the likely setting. Return alerts for doubts."""
    if protocol.files != len(reads.files):
        raise InputError(
            f"{protocol.name} reads {protocol.files} file(s) from each row, but that of {reads.names[0]} has "
            f"{len(reads.files)}. Leave out index reads, give each lane its own row, and check --protocol."
        )
    if len(reads) < FEWEST_READS:
        return []
    if fault := _fault(reads, protocol, onlist):
        raise InputError(f"{fault} {_advice(reads, protocol) or 'Check --protocol, --barcodes and the files.'}")
    reads = reads.linked(protocol) if protocol.linker else reads
    if onlist is not None and (share := reads.share_listed(protocol, onlist)) < 2 * LISTED_SHARE:
        return [f"{reads.names[0]}: only {share:.0%} of the first reads have a listed barcode. Check --barcodes."]
    return []


def _fault(reads: Glimpse, protocol: Protocol, onlist: np.ndarray | None) -> str | None:
    if protocol.linker:
        if len(linked := reads.linked(protocol)) < 0.1 * len(reads):
            return f"The reads of {reads.names[protocol.barcode[0].file]} lack {protocol.name}'s linker."
        reads = linked
    return _length_fault(reads, protocol) or _layout_fault(reads, protocol) or _barcode_fault(reads, protocol, onlist)


def _length_fault(reads: Glimpse, protocol: Protocol) -> str | None:
    for file, name in enumerate(reads.names):
        if (length := reads.length(file)) < (needed := protocol.shortest(file)):
            return f"{name} has reads of {length} bases, but {protocol.name} has {needed} of barcode and UMI."
    cdna = [(reads.length(file) - start, reads.names[file]) for file, start, _ in protocol.cdna]
    if min(cdna)[0] < KMER and (max(cdna)[0] < KMER or not protocol.umi):
        return f"{min(cdna)[1]} has {min(cdna)[0]} bases of cDNA as {protocol.name}, and a read needs {KMER} to align."
    return None


def _layout_fault(reads: Glimpse, protocol: Protocol) -> str | None:
    if protocol.tag and reads.share(0, 0, protocol.tag) < 0.01:
        return f"The reads of {reads.names[0]} do not start with {protocol.name}'s tag, {protocol.tag}."
    if protocol.umi and reads.chance_alike(protocol.umi) > SAME_UMI:
        umi = Counter(reads.cut(protocol.umi)).most_common(1)[0][0]
        return (
            f"The reads of {reads.names[protocol.umi[0].file]} have no UMI where {protocol.name} has one: "
            f"those bases hardly vary, and are often {umi}."
        )
    if protocol.name == "strt" and _names_wells(reads, protocol.umi, 96):
        return (
            f"The reads of {reads.names[0]} start with a well's barcode, as in the first STRT-seq, and not a UMI. "
            "Their layout is 0,0,6:-1,-1,-1:0,9,0, with --strand forward."
        )
    poly_t, end = reads.poly_t_start(), protocol.shortest(0)
    if PROTOCOLS.get(protocol.name) in _CEL_SEQ and poly_t not in (None, end):
        return f"The reads of {reads.names[0]} have {poly_t} bases before their poly-T, but {protocol.name} has {end}."
    return None


def _barcode_fault(reads: Glimpse, protocol: Protocol, onlist: np.ndarray | None) -> str | None:
    if onlist is not None:
        # A short list of wells or cells may rightly cover few reads, but far more than chance would.
        chance = len(onlist) / 4**protocol.barcode_length
        floor = LISTED_SHARE if len(onlist) > 100_000 else min(LISTED_SHARE, max(3 * chance, 0.05))
        share = reads.share_listed(protocol, onlist)
        where = reads.names[protocol.barcode[0].file]
        return (
            f"Only {share:.1%} of the reads of {where} have a listed barcode as {protocol.name}."
            if share < floor
            else None
        )
    marks = recognise(reads) if protocol.name in PROTOCOLS and not protocol.linker else []
    if marks and protocol.name not in marks and (protocol.name, marks) != ("smartseq2", ["smartseq3"]):
        return f"The reads of {reads.names[0]} are not {protocol.name}'s."
    return None


def _advice(reads: Glimpse, refused: Protocol | None = None) -> str | None:
    """Name the setting that the reads suggest."""
    orders = {"": reads}
    if len(reads.files) == 2:
        orders["swap the columns fastq_1 and fastq_2"] = reads.swapped()
    for tell in (recognise, _guess):
        for swap, ordered in orders.items():
            names = tell(ordered)
            if refused and refused.name in names:
                if swap:
                    return f"The mates look swapped: {swap}."
                if refused.umi and ordered.length(0) < refused.shortest(0):
                    return "Give the files as they were before trimming."
            elif names:
                return f"They look like {' or '.join(names)}: give that as --protocol{swap and ', and '}{swap}."
    return None
