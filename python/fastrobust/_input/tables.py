"""Reads the columns of pandas, polars and pyarrow tables, and builds tables of results."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")


class _Numbering(NamedTuple):
    """The groups of a table, numbered in the order of their keys."""

    group_of_row: NDArray[np.int64]
    example_rows: NDArray[np.int64]
    """One row of each group, from which its keys can be read."""


def library_of(values: object) -> str:
    """Name the package that defines the type of `values`, or its base, without importing any."""
    packages = [kind.__module__.partition(".")[0] for kind in type(values).__mro__]
    # xarray's index of cftime dates is a pandas one.
    known = (*TABLE_LIBRARIES, "xarray", "dask")
    return next((package for package in known if package in packages), packages[0])


def collected(values: Any, columns: Sequence[Any] | None = None) -> Any:
    """Compute a lazy table or column, or at least the given `columns` of it. Pass all else on."""
    library = library_of(values)
    if library == "dask" and hasattr(values, "divisions"):
        return values.compute()
    if library == "polars" and hasattr(values, "collect"):
        names = values.collect_schema().names()
        if columns is not None and all(name in names for name in columns):
            values = values.select(list(dict.fromkeys(columns)))
        return values.collect()
    return values


def is_table(values: Any) -> bool:
    """Tell whether this is a DataFrame or an Arrow table, in memory."""
    return library_of(values) in TABLE_LIBRARIES and len(getattr(values, "shape", ())) == 2


class Table:
    """A table in memory, whose columns stay in their library's own type."""

    def __init__(self, frame: Any) -> None:
        if not is_table(frame):
            raise TypeError(
                "frame must be a pandas or polars DataFrame, a LazyFrame or a pyarrow Table; "
                f"got {type(frame).__name__}, so convert it first"
            )
        self.frame = frame
        self.library = library_of(frame)
        self.rows = frame.shape[0]
        self.names = list(frame.column_names if self.library == "pyarrow" else frame.columns)

    def columns(self) -> list[tuple[Any, Any]]:
        """Return each name and column."""
        if self.library == "pandas":
            return list(self.frame.items())
        columns = self.frame.columns if self.library == "pyarrow" else self.frame.get_columns()
        return list(zip(self.names, columns, strict=True))

    def column(self, argument: str, name: Any) -> Any:
        """Return the one column that an argument names."""
        count = self.names.count(name) if isinstance(name, Hashable) else 0
        if count > 1:
            raise ValueError(f"{argument}={name!r} names {count} columns; rename all but one")
        if not count:
            raise ValueError(
                f"{argument}={name!r:.60} is not a column; choose from {self.names}, "
                "after reset_index() if it is in a pandas index"
            )
        return self.frame[name]

    def build(self, columns: dict[Any, Any]) -> Any:
        """Return a table of this kind. Outside pandas, NaN and masked integers become null."""
        library = sys.modules[self.library]
        if self.library == "pandas":
            return library.DataFrame(columns)
        if self.library == "polars":
            masked = {
                name: column.tolist() for name, column in columns.items() if np.ma.isMA(column)
            }
            types = dict.fromkeys(masked, library.Int64)
            return library.DataFrame(columns | masked, schema_overrides=types, nan_to_null=True)
        return library.table(
            {
                name: library.array(column, from_pandas=True)
                if isinstance(column, np.ndarray)
                else column
                for name, column in columns.items()
            }
        )


def take(column: Any, rows: NDArray[Any]) -> Any:
    """Return some rows of a column, without a pandas index."""
    taken = to_series(_decoded(column, keep_categories=True))[rows].to_native()
    return taken.reset_index(drop=True) if library_of(taken) == "pandas" else taken


def _decoded(column: Any, *, keep_categories: bool = False) -> Any:
    """Undo the encodings that Arrow cannot sort, pick from or convert."""
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        pandas = sys.modules["pandas"]
        arrow = sys.modules["pyarrow"]
        decoded = _decoded(arrow.array(column), keep_categories=keep_categories)
        return pandas.Series(pandas.arrays.ArrowExtensionArray(decoded))
    if library_of(column) != "pyarrow" or not hasattr(column, "type"):
        return column
    arrow = sys.modules["pyarrow"]
    views = {"string_view": arrow.large_string(), "binary_view": arrow.large_binary()}
    if not arrow.types.is_dictionary(column.type):
        return column.cast(views.get(str(column.type), column.type))
    if keep_categories:
        return column
    kind = views.get(str(column.type.value_type), column.type.value_type)
    return column.cast(arrow.dictionary(column.type.index_type, kind)).cast(kind)


def to_series(column: Any) -> Any:
    """Return a table library's column as a narwhals Series, or None if it is no column."""
    import narwhals.stable.v2 as nw

    library = library_of(column)
    if library == "pandas" and column.ndim == 1:
        column = sys.modules[library].Series(column)
    elif library == "pyarrow" and hasattr(column, "buffers"):
        column = sys.modules[library].chunked_array([column])
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def column_to_array(column: Any) -> NDArray[Any]:
    """Return a column as an array, in which a null is NaN, NaT, None or masked."""
    column = _decoded(column)
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype):
        return np.asarray(column)
    if hasattr(dtype, "freq"):
        return np.asarray(getattr(column, "array", column).to_timestamp())
    if hasattr(dtype, "tz"):
        return np.asarray(column.to_numpy(dtype=column.dtype.base))
    if str(dtype) in ("Int128", "UInt128"):
        return np.array(column.to_list(), object)
    if hasattr(dtype, "categories"):
        codes = np.asarray(getattr(column, "array", column).codes)
        levels = column_to_array(column.dtype.categories)
        return np.ma.masked_array(levels[codes] if len(levels) else codes, codes < 0)

    series = to_series(column)
    if series is not None and series.dtype.is_integer() and series.null_count():
        # The usual conversion goes through floats, which would round large integers.
        return np.ma.masked_array(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return np.asarray(column)


class Groups:
    """The rows of a table by their keys, in sorted order. A null key is a last group."""

    def __init__(self, table: Table, by: Any, result_names: Sequence[Any]) -> None:
        names = as_names("by", by)
        self.keys = {name: table.column("by", name) for name in names}
        for name in result_names:
            if name in names:
                raise ValueError(
                    f"by={name!r} is also the name of a result column; rename it first"
                )
        self.of_row, self._example_rows = _number_groups(list(self.keys.values()))
        self.count = len(self._example_rows)

    def key_columns(self, groups: NDArray[Any]) -> dict[Any, Any]:
        """Return the keys of the given groups."""
        return {name: take(key, self._example_rows[groups]) for name, key in self.keys.items()}


def as_names(argument: str, names: Any) -> list[Any]:
    """Return one name, or several, as a list."""
    listed = list(names) if isinstance(names, (list, tuple)) else [names]
    if not listed or len(set(map(repr, listed))) < len(listed):
        raise ValueError(f"{argument} must name one column or more, each once; got {names!r:.80}")
    return listed


def _number_groups(keys: list[Any]) -> _Numbering:
    if not len(keys[0]):
        return _Numbering(np.empty(0, np.int64), np.empty(0, np.int64))
    table = _key_table(keys)
    if len(keys) == 1 and library_of(keys[0]) == "pandas":
        # In pandas, factorizing is three times as fast as a window function.
        return _number_by_factorizing(table[table.columns[0]].to_native())
    return _number_by_window(table)


def _key_table(keys: list[Any]) -> Any:
    """Return the keys as a narwhals table that can be grouped and sorted."""
    import narwhals.stable.v2 as nw

    frames = []
    for index, key in enumerate(keys):
        series = to_series(_decoded(key))
        if series.dtype.is_nested():
            raise TypeError("by names a column of lists or records; use plain values as keys")
        if series.dtype.is_float() or str(getattr(key, "dtype", "")) == "float16":
            # Adding zero turns -0 into 0.
            series = series.cast(nw.Float64) + 0.0
        frames.append(nw.maybe_reset_index(series.alias(f"key{index}").to_frame()))
    return nw.concat(frames, how="horizontal")


def _number_by_factorizing(key: Any) -> _Numbering:
    codes, levels = sys.modules["pandas"].factorize(key, sort=True)
    groups = np.where(codes < 0, len(levels), codes).astype(np.int64)
    example_rows = np.empty(groups.max() + 1, np.int64)
    example_rows[groups] = np.arange(len(groups))
    return _Numbering(groups, example_rows)


def _number_by_window(table: Any) -> _Numbering:
    """Find the first row of each group with a window function, and sort only those rows."""
    import narwhals.stable.v2 as nw

    names = table.columns
    rows = np.arange(len(table), dtype=np.int64)
    table = table.with_columns(row=nw.new_series("row", rows, backend=table.implementation))
    first_of_row = table.select(nw.col("row").min().over(names))["row"].to_numpy()
    first_rows = (
        table[np.flatnonzero(first_of_row == rows)].sort(names, nulls_last=True)["row"].to_numpy()
    )
    group_of_first = np.empty(len(rows), np.int64)
    group_of_first[first_rows] = np.arange(len(first_rows))
    return _Numbering(group_of_first[first_of_row], first_rows)
