"""A monitor's alarms, gathered from rows into episodes."""

import numpy as np
import pandas as pd

_QUIET_ROWS = 10  # a shorter pause does not end an episode
_COLUMNS = ["column", "source", "kind", "began", "first", "last", "rows", "also_named"]


def episodes(alarms: pd.DataFrame) -> pd.DataFrame:
    """From a monitor's `alarm` columns, indexed by row number, to a line for each episode.

    It goes under the column named most often, with the kind that was last given to that column.
    """
    on = alarms[alarms["alarm"] != ""]
    is_still = on["alarm_kind"].str.startswith(("frozen", "dead"))
    still = (on["alarm_kind"] + on["alarm"]).where(is_still, "")
    starts = (np.diff(on.index, prepend=-np.inf) > _QUIET_ROWS) | (still != still.shift())
    lines = []
    for _, part in on.groupby(starts.cumsum()):
        column, *others = part["alarm"].value_counts().index
        own = part[part["alarm"] == column]
        source, kind = own[["alarm_source", "alarm_kind"]].iloc[-1]
        span = own["alarm_start"].iloc[0], part.index[0], part.index[-1], len(part)
        lines.append([column, source, kind, *span, ";".join(others)])
    return pd.DataFrame(lines, columns=_COLUMNS)
