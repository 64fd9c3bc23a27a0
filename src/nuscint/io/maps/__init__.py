"""Column maps: how a user's tables become triggers, pairs and veto intervals."""

from nuscint.io.maps.description import ColumnMap, ColumnsLike, load_column_map
from nuscint.io.maps.reading import INVALID, UNTRIGGERED, failed_fits, failures, open_mapped

__all__ = [
    "INVALID",
    "UNTRIGGERED",
    "ColumnMap",
    "ColumnsLike",
    "failed_fits",
    "failures",
    "load_column_map",
    "open_mapped",
]
