"""A table's columns as numbers, with no digit lost on the way."""

from fractions import Fraction

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError

# Later times are taken for markers, such as -1 in an unsigned column. Sums of times still fit in int64.
LATEST_NS = 2**63 - 2**40
# A clock in floating point must resolve this. Unix seconds in double precision step by 238 ns.
_COARSEST_FLOAT_NS = 1000

# Values, and where they are not blank.
Present = tuple[np.ndarray, np.ndarray]


def as_floats(table: pa.Table, name: str, origin: str) -> np.ndarray:
    """A column in double precision, with NaN for blanks."""
    column, types = table[name], pa.types
    tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null
    if not any(test(column.type) for test in tests):
        hint = f", or a column map must name an element, such as {name}[0]" * types.is_nested(column.type)
        raise InputError(
            f"{origin}: column {name} holds {column.type}. It must hold one number in each row{hint}."
        )
    return column.cast(pa.float64(), safe=False).to_numpy()


def as_integers(table: pa.Table, name: str, origin: str) -> Present:
    """As int64. An unsigned column keeps its 64 bits, so its largest values turn negative."""
    column = table[name]
    if pa.types.is_decimal(column.type):
        import pyarrow.compute as pc

        column = pc.floor(column).cast(pa.int64(), safe=False)
    if pa.types.is_integer(column.type):
        present = np.ones(len(column), bool)
        if column.null_count:
            present, column = column.is_valid().to_numpy(), column.fill_null(0)
        return column.to_numpy().astype(np.int64, copy=False), present
    values = as_floats(table, name, origin)
    present = np.isfinite(values)
    if np.abs(values[present]).max(initial=0) > (2**53 if column.type == pa.float64() else 2**24):
        raise _lost_digits(column, name, origin)
    return np.rint(np.where(present, values, 0)).astype(np.int64), present


def as_clock(table: pa.Table, name: str, origin: str, tick_ns: Fraction = Fraction(1)) -> Present:
    """In ns, from a column that counts in units of `tick_ns`. A timestamp or duration knows its own unit."""
    column = table[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        unit = pa.timestamp("ns") if pa.types.is_timestamp(column.type) else pa.duration("ns")
        return as_clock(pa.table({name: column.cast(unit).cast(pa.int64())}), name, origin)
    whole, present = as_integers(table, name, origin)
    if pa.types.is_unsigned_integer(column.type):
        present = present & (whole >= 0)
    most = min(int(LATEST_NS / tick_ns), LATEST_NS)
    if len(whole) and (whole.max() > most or whole.min() < -most):
        present = present & (-most <= whole) & (whole <= most)
    if tick_ns == 1 and pa.types.is_integer(column.type):
        return whole, present
    groups, ticks = np.divmod(whole * present, tick_ns.denominator)
    rest = ticks + _fraction(table, name, origin, whole, float(tick_ns)) * present
    return groups * tick_ns.numerator + np.rint(rest * float(tick_ns)).astype(np.int64), present


def _fraction(
    table: pa.Table, name: str, origin: str, whole: np.ndarray, tick_ns: float
) -> np.ndarray | float:
    """What `as_integers` rounded away."""
    column = table[name]
    if pa.types.is_decimal(column.type):
        import pyarrow.compute as pc

        column = column.cast(pa.decimal256(60, column.type.scale))
        return pc.subtract(column, pc.floor(column)).cast(pa.float64()).fill_null(0).to_numpy()
    if not pa.types.is_floating(column.type):
        return 0.0
    step_ns = np.spacing(float(np.abs(whole).max(initial=0))) * tick_ns
    if column.type != pa.float64() or step_ns > _COARSEST_FLOAT_NS:
        raise _lost_digits(column, name, origin)
    return np.nan_to_num(as_floats(table, name, origin) - whole, posinf=0, neginf=0)


def _lost_digits(column: pa.ChunkedArray, name: str, origin: str) -> InputError:
    return InputError(
        f"{origin}: {name} is stored as float{column.type.bit_width}, which has lost its last digits. "
        "Export it as int64."
    )
