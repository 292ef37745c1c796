"""What an analysis finds, before it is written to files or into an AnnData."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import anndata as ad
import pandas as pd

from eqcell.errors import NotApplicable


@dataclass
class Outcome:
    """Tables and matrices are named as their files."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    matrices: dict[str, ad.AnnData] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    alerts: list[str] = field(default_factory=list)

    @contextmanager
    def unless_inapplicable(self, consequence: str) -> Iterator[None]:
        """Turn a part that the data do not allow into an alert, and go on."""
        try:
            yield
        except NotApplicable as reason:
            self.alerts.append(f"{consequence}. {reason}")
