"""--csv: a file of results that never costs the user another file, a column or a finished row."""

import csv
import io
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from retaug.cli.options import complain
from retaug.common.errors import RetaugError
from retaug.data.formats.delimited import csv_lines, to_csv

Row = Mapping[str, object]
Inputs = Iterable[str | Path | None]
_HEADER_BYTES = 2**20


@contextmanager
def csv_results(
    path: Path | None, columns: Collection[str], inputs: Inputs
) -> Iterator[Callable[[Row], None]]:
    """Writes a run's results as CSV.

    Enter it before the work, and call what it yields with each row. All have the same keys.

    An existing file is replaced only if it has these `columns`, which mark earlier results, and
    none that the rows lack; and only by a run that ends. Until then the rows go to
    NAME.partial.csv. A row whose "error" is filled is no result, and a run without results
    writes nothing.
    """
    if path is None:
        yield lambda row: None
        return
    results = _Results(path.resolve(), columns, list(inputs))
    try:
        yield results.add
        results.finish()
    except BaseException:
        if results.started:
            complain(f"The run stopped early; its finished rows are in {results.growing}.")
        raise


class _Results:
    """A file that grows by whole rows. Each is on disk at once, so that even a kill keeps it."""

    def __init__(self, path: Path, columns: Collection[str], inputs: Inputs) -> None:
        _check_replaceable(path, columns, inputs)
        self.path = path
        self.growing = path.with_suffix(".partial.csv") if _is_filled(path) else path
        _check_replaceable(self.growing, columns, inputs)
        self.started = False
        self._names: list[str] = []
        self._waiting: list[Row] = []  # failures that came before the first result

    def add(self, row: Row) -> None:
        self._waiting.append(row)
        if row.get("error") and not self.started:
            return
        lines = csv_lines(waiting.values() for waiting in self._waiting)
        if self.started:
            _write_whole(self.growing, lines, "ab")
        else:
            self._names = list(row)
            _check_no_column_is_lost(self.path, self._names)
            _check_no_column_is_lost(self.growing, self._names)
            _write_whole(self.growing, to_csv(self._names, []) + lines, "wb")
            self.started = True
        self._waiting.clear()

    def finish(self) -> None:
        if not self.started:
            complain(f"There is no result, so {self.path.name} was not written.")
        elif self.growing != self.path:
            _check_no_column_is_lost(self.path, self._names)  # it may have been edited meanwhile
            self.growing.replace(self.path)


def _write_whole(path: Path, content: bytes, mode: str) -> None:
    """Writes all of the content, or, on a full disk, none of it."""
    with io.FileIO(path, mode) as file:
        size = file.tell()
        try:
            while content:
                content = content[file.write(content) :]
        except OSError as error:
            file.truncate(size)
            raise RetaugError(
                f"Cannot write {path} ({error.strerror}); free some space or choose another folder."
            ) from error


def _is_filled(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _check_replaceable(path: Path, columns: Collection[str], inputs: Inputs) -> None:
    if any(Path(source).resolve() == path for source in inputs if source):
        raise RetaugError(f"{path} is one of the inputs; give --csv another name.")
    if path.suffix.lower() not in (".csv", ".txt", "") or (path.exists() and not path.is_file()):
        raise RetaugError(f"{path} is no CSV file; give --csv a name that ends in .csv.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("r+b") if path.exists() else tempfile.TemporaryFile(dir=path.parent) as file:
            start = file.read(_HEADER_BYTES)
    except OSError as error:
        raise RetaugError(
            f"Cannot write {path} ({error.strerror}); give --csv another name."
        ) from error
    header = next(csv.reader(start.decode("utf-8-sig", "replace").splitlines()), [])
    if start and not set(columns) <= set(header):
        raise RetaugError(f"{path} holds other data than earlier results; give --csv another name.")


def _check_no_column_is_lost(path: Path, names: list[str]) -> None:
    """Refuses earlier results that have more than these columns, as a user's notes would be."""
    if not _is_filled(path):
        return
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        header = next(rows, [])
        header += [""] * max((len(row) - len(header) for row in rows), default=0)
    written = next(csv.reader(io.StringIO(csv_lines([names]).decode(), newline="")))
    lost = Counter(header) - Counter(written)
    if lost:
        listed = ", ".join(repr(name) if name else "one without a name" for name in lost)
        raise RetaugError(
            f"{path} has columns that this run would not write ({listed}); give --csv another name."
        )
