"""The colours of the page and of `eqcell.pl`, chosen to stay apart for colour-blind readers."""

from functools import cache

import numpy as np

# Okabe and Ito's set, then some of Paul Tol's. No set stays apart much past eight, so maps also name their groups.
GROUPS = [
    *["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#f0e442"],
    *["#882255", "#44aa99", "#999933", "#aa4499", "#663300", "#ee99aa", "#225522", "#9999ff"],
]
RAMP = ["#e8d84a", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154"]  # after viridis, darker for more
ON, OFF = "#c2410c", "#9aa7b4"
SIDES = ["#0072b2", "#e69f00"]
UP, DOWN = "#c2410c", "#0072b2"
NONE, INK = "#d9dee4", "#17212b"
MOST = 1000  # different colours


@cache
def of_groups(number: int) -> list[str]:
    """Return a colour for each group: after `GROUPS`, always the one that differs most from those taken."""
    candidates = np.indices((16, 16, 16)).reshape(3, -1).T * 17
    brightness = candidates @ [0.3, 0.59, 0.11]
    candidates = candidates[(brightness > 45) & (brightness < 200)]  # seen on white, and under black text
    found, gaps = [NONE, *GROUPS], np.full(len(candidates), np.inf)
    for place in range(min(number, MOST)):
        gaps = np.minimum(gaps, (candidates - list(bytes.fromhex(found[place][1:]))) ** 2 @ [3, 4, 2])
        if place == len(found) - 1:
            found.append(f"#{bytes(candidates[gaps.argmax()].tolist()).hex()}")
    return [found[1 + place % MOST] for place in range(number)]
