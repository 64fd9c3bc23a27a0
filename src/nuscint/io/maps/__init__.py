"""Column maps: how a user's tables become triggers, pairs and veto intervals."""

from nuscint.io.maps.description import PRESETS, ColumnMap, ColumnsLike, load_column_map
from nuscint.io.maps.reading import INVALID, UNTRIGGERED, failures, open_mapped

__all__ = [
    "INVALID",
    "PRESETS",
    "UNTRIGGERED",
    "ColumnMap",
    "ColumnsLike",
    "failures",
    "load_column_map",
    "open_mapped",
]
