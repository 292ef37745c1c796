"""Keeping a user's column or key whose name is needed for another."""

from typing import Any

import pandas as pd


def move_aside(holder: Any, name: str) -> str:
    """Give one of the user's keys a free name that ends in `_input`, and return that."""
    key = name
    while key in holder:
        key += "_input"
    holder[key] = holder.pop(name)
    return key


def make_room(obs: pd.DataFrame, name: str, values: str | pd.Series) -> None:
    """Move a column aside if it says something else than the values, as text, that will take its name."""
    if name in obs and (obs[name].notna() & (obs[name].astype(str) != values)).any():
        move_aside(obs, name)
