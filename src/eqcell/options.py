"""Options, each declared once. The commands' flags, the tools' keywords and `nextflow_schema.json` follow from these.

An option's kind is its annotation: `str`, `int`, `float`, `bool`, `Path`, or a tuple of `str` or `Path`. Nothing heavy
is imported here or in a step's `options.py`, so that `--help` is instant.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

from eqcell.errors import InputError, some


@dataclass(frozen=True)
class Option:
    name: str
    annotation: Any
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    column: bool = False  # it names a column of the cells, unless it is one of `words`
    words: tuple[str, ...] = ()

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def many(self) -> bool:
        return get_origin(self.annotation) is tuple

    @property
    def kind(self) -> type:
        """The type of one value."""
        return get_args(self.annotation)[0] if self.many or isinstance(self.annotation, UnionType) else self.annotation

    def described(self) -> str:
        return f"{self.help} ({', '.join(self.choices)})" if self.choices else self.help

    def columns_in(self, value: Any) -> list[str]:
        """Return the columns of the cells that this value names."""
        values = value if self.many else [value]
        return [name for name in values if self.column and name is not None and name not in self.words]

    def converted(self, value: Any) -> Any:
        """Return a value as the option's type. A list may be given as text between commas."""
        if not self.many:
            return self.default if value is None else Path(value) if self.kind is Path else value
        if self.kind is Path and isinstance(value, str) and os.access(value, os.F_OK):  # its name may have a comma
            return (Path(value),)
        values = [part.strip() for part in value.split(",")] if isinstance(value, str) else value or ()
        return tuple(map(self.kind, filter(None, [values] if isinstance(values, Path) else values)))

    def fault(self, value: Any) -> str | None:
        """Say what is wrong with one converted value."""
        if self.choices and value not in self.choices:
            return f"{self.flag} must be one of {some(self.choices, 30)}, not {value!r}."
        if self.kind is Path and not value.exists():
            return f"{self.flag}: {value} does not exist. Check the path."
        if self.kind not in (int, float):
            return None
        low, high = -math.inf if self.minimum is None else self.minimum, self.maximum or math.inf
        is_number = isinstance(value, Integral if self.kind is int else Real)
        if is_number and math.isfinite(value) and low <= value <= high:
            return None
        bounds = ("" if self.minimum is None else f" from {low:,}") + (f" to {high:,}" if self.maximum else "")
        return f"{self.flag} must be a {'whole' if self.kind is int else 'finite'} number{bounds}, not {value!r}."


def option(default: Any, help: str, **checks: Any) -> Any:
    """Declare a field of an `Options` class. `checks` are the further fields of `Option`."""
    return field(default=default, metadata={"help": help, **checks})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a step, checked as they are made. A subclass's docstring is the help of the step's command."""

    uses: ClassVar[tuple[str, ...]] = ()  # the earlier steps whose results the step may read
    files: ClassVar[tuple[str, ...]] = ()  # all that it may write

    def __post_init__(self) -> None:
        faults = []
        for declared in self.declared():
            value = declared.converted(getattr(self, declared.name))
            object.__setattr__(self, declared.name, value)
            faults += [declared.fault(one) for one in (value if declared.many else [value]) if one is not None]
        if faults := list(filter(None, faults)) or [said for said, holds in self.contradictions().items() if holds]:
            raise InputError(" ".join(map(str, faults)))

    def needs(self) -> tuple[str, ...]:
        """Return those of `uses` that these options call for."""
        return self.uses

    def contradictions(self) -> dict[str, Any]:
        """Map a message to whether it holds, for each way in which these options can contradict each other."""
        return {}

    def check(self, cells: Any) -> None:
        """Refuse, before any work, options that the table of the cells' columns cannot answer."""

    @classmethod
    def declared(cls) -> list[Option]:
        return [Option(own.name, own.type, own.default, **own.metadata) for own in fields(cls)]

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """Take this step's options from those of a whole analysis."""
        return cls(**{own.name: given[own.name] for own in fields(cls) if own.name in given})

    def values(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def paths(self) -> list[Path]:
        """Return the files that these options name."""
        given = [value if own.many else [value] for own in self.declared() for value in [getattr(self, own.name)]]
        return [value for values in given for value in values if isinstance(value, Path)]

    def renamed(self, columns: Mapping[str, str]) -> Self:
        """Follow columns of the cells to their new names."""
        changed: dict[str, Any] = {}
        for own in self.declared():
            if names := [columns.get(name, name) for name in own.columns_in(getattr(self, own.name))]:
                changed[own.name] = names if own.many else names[0]
        return replace(self, **changed)

    def columns(self) -> list[tuple[str, str]]:
        """Return each column of the cells that these options name, after its flag."""
        return [(own.flag, name) for own in self.declared() for name in own.columns_in(getattr(self, own.name))]


# Options that several steps take. A step's class inherits those that it needs.


@dataclass(frozen=True, kw_only=True)
class Seed(Options):
    seed: int = option(0, "Seed of every random choice.", minimum=0)


@dataclass(frozen=True, kw_only=True)
class Batch(Options):
    batch: str | None = option(None, "Column of the cells that names their batch.", column=True)


@dataclass(frozen=True, kw_only=True)
class Covariates(Options):
    covariates: tuple[str, ...] = option(
        (), "Further columns to allow for: numbers are continuous, the rest categorical.", column=True
    )


@dataclass(frozen=True, kw_only=True)
class Labels(Options):
    labels: str | None = option(None, "Column of known types, used only to evaluate and to colour.", column=True)


@dataclass(frozen=True, kw_only=True)
class Doublets(Options):
    doublets: bool | None = option(None, "Whether to seek doublets. By default, if the cells look like droplets.")


@dataclass(frozen=True, kw_only=True)
class PoolBy(Options):
    pool_by: str = option(
        "cluster", "Column of the groups of cells to pool.", column=True, words=("cluster", "subcluster")
    )


@dataclass(frozen=True, kw_only=True)
class FragmentLength(Options):
    fragment_length: float | None = option(
        None,
        "Mean fragment length of full-length reads. By default it is measured from pairs, or else 200.",
        minimum=20,
        maximum=900,
    )


@dataclass(frozen=True, kw_only=True)
class Species(Options):
    species: str | None = option(
        None, "The cells' species. The report then downloads and keeps its gene_info.", choices=("human", "mouse")
    )


@dataclass(frozen=True, kw_only=True)
class SampleColumn(Options):
    sample_column: str | None = option(
        None, "Column of the cells that names their sample, if that is not `sample`.", column=True
    )


@dataclass(frozen=True, kw_only=True)
class Replicate(Options):
    replicate: str | None = option(
        None, "Column of the replicates that the compared groups are made of, such as donors.", column=True
    )


@dataclass(frozen=True, kw_only=True)
class Shards(Options):
    shards: int | None = option(
        None, "Number of jobs to scatter reads and genes over. By default it follows the work.", minimum=1
    )
