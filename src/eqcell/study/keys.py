"""Putting a step's result into an AnnData and getting it out again, with no key of the user's replaced unasked."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import anndata as ad
import pandas as pd

from eqcell.io.aside import move_aside
from eqcell.io.tcc import is_tcc
from eqcell.study.ledger import Entry, Place, ledger_of, owned, runs_in_use, save
from eqcell.study.result import SLOTS, Result

_OF_GENES = ("var", "varm", "layers")  # a matrix of classes has no place for these
_OF_SCANPY = ("neighbors", "diffmap_evals")  # at the top of `uns`
_ACCOUNT_IN_UNS = {"params": "parameters", "figures": "figures", "alerts": "alerts"}

log = logging.getLogger("eqcell")


def add(adata: ad.AnnData, step: str, result: Result, key_added: str | None = None, *, make_room: bool = False) -> None:
    """Write a result into `adata`, in the place of what the step wrote there before.

    With `key_added`, each field's key starts with it. Where the user has a key, the field's starts with `eqcell_`; or
    with `make_room` it is the user's that moves, to a key that ends in `_input`.
    """
    prefix = None if key_added == step else key_added
    run = f"{step}:{prefix}" if prefix else step
    remove(adata, run)
    ledger, entry = ledger_of(adata), Entry(step, account=result.account())
    ours = owned(ledger)
    for slot, name, value in _fields(adata, step, result):
        holder, key = getattr(adata, slot), name
        if prefix:
            key = prefix if name == step and (slot, prefix) not in ours else _prefixed(name, prefix)
        if key in holder and (slot, key) not in ours and key != key_added:
            if not make_room:
                key, taken = _prefixed(key, "eqcell"), key
                log.warning("%s[%r] is yours, so eqcell's is %s[%r]. `key_added` chooses.", slot, taken, slot, key)
            elif slot == "obs":
                entry.moved[key] = move_aside(holder, key)
            else:
                move_aside(holder, key)
        if (slot, name) == ("uns", "neighbors"):
            value |= {f"{place.name}_key": place.key for place in entry.places if place.slot == "obsp"}
        holder[key] = value
        entry.places.append(Place(slot, name, key))
    save(adata, ledger | {run: entry})


def remove(adata: ad.AnnData, run: str) -> None:
    """Take out what a run of a step wrote, unless another has written there too."""
    ledger = ledger_of(adata)
    if entry := ledger.pop(run, None):
        for slot, key in owned({run: entry}) - owned(ledger):
            if key in getattr(adata, slot):
                del getattr(adata, slot)[key]
        save(adata, ledger)


def results_in(adata: ad.AnnData) -> dict[str, Result]:
    """Return each step's result, as far as `adata` still holds it. Its tables are those that it kept in `uns`."""
    ledger = ledger_of(adata)
    return {step: _result_of(adata, ledger[run]) for step, run in runs_in_use(ledger).items()}


def use_usual_keys(adata: ad.AnnData) -> None:
    """Put each step's fields under their usual keys, where `key_added` or a key of the user's gave them others."""
    ledger = ledger_of(adata)
    for step, run in runs_in_use(ledger).items():
        if any(place.name != place.key for place in ledger[run].places):
            add(adata, step, _result_of(adata, ledger[run]), make_room=True)


def moved_columns(adata: ad.AnnData) -> dict[str, str]:
    """Return where each of the user's columns went that made room for one of eqcell's."""
    return {name: key for entry in ledger_of(adata).values() for name, key in entry.moved.items()}


def _fields(adata: ad.AnnData, step: str, result: Result) -> Iterator[tuple[str, str, Any]]:
    """Yield the slot, the usual key and the value of all that a result puts into `adata`."""
    for slot in SLOTS:
        if slot not in _OF_GENES or not is_tcc(adata):
            yield from ((slot, name, value) for name, value in getattr(result, slot).items())
    account = result.account()
    told = {key: _without_none(account[name]) for key, name in _ACCOUNT_IN_UNS.items()}
    yield "uns", step, told | {name: value for name, value in result.uns.items() if name not in _OF_SCANPY}
    if "diffmap_evals" in result.uns:
        yield "uns", "diffmap_evals", result.uns["diffmap_evals"]
    if "connectivities" in result.obsp:
        yield "uns", "neighbors", {"params": result.uns.get("neighbors", {})}


def _result_of(adata: ad.AnnData, entry: Entry) -> Result:
    result = Result(**entry.account)
    for slot, name, key in entry.places:
        if (value := getattr(adata, slot).get(key)) is None:
            continue
        if slot != "uns":
            getattr(result, slot)[name] = value.array if isinstance(value, pd.Series) else value
        elif name == "neighbors":
            result.uns[name] = value.get("params", {})
        elif name in _OF_SCANPY:
            result.uns[name] = value
        elif isinstance(value, Mapping):
            result.uns |= {part: kept for part, kept in value.items() if part not in _ACCOUNT_IN_UNS}
    result.tables = {name: kept for name, kept in result.uns.items() if isinstance(kept, pd.DataFrame)}
    return result


def _prefixed(name: str, prefix: str) -> str:
    """Embeddings keep the X_ by which scanpy and cellxgene find them."""
    return f"X_{prefix}_{name[2:]}" if name.startswith("X_") else f"{prefix}_{name}"


def _without_none(value: Any) -> Any:
    """An older AnnData, and R's readers, cannot take None."""
    if not isinstance(value, dict):
        return value
    return {name: _without_none(item) for name, item in value.items() if item is not None}
