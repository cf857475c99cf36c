"""--csv: a file of results that never costs the user another file, nor a finished row."""

import csv
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from retaug.cli.output import complain
from retaug.data.formats.exports import csv_lines, to_csv
from retaug.errors import RetaugError

Row = Mapping[str, object]
Inputs = Iterable[str | Path | None]
_HEADER_BYTES = 2**20


@contextmanager
def csv_results(
    path: Path | None, columns: Collection[str], inputs: Inputs
) -> Iterator[Callable[[Row], None]]:
    """Enter it before the work, and call what it yields with each row. All have the same keys.

    An existing file is replaced only if it has these `columns`, which mark earlier results, and
    only by a run that ends. Until then the rows go to NAME.partial.csv. A row whose "error" is
    filled is no result, and a run without results writes nothing.
    """
    if path is None:
        yield lambda row: None
        return
    inputs, path = list(inputs), path.resolve()
    _check(path, columns, inputs)
    growing = path.with_suffix(".partial.csv") if path.exists() and path.stat().st_size else path
    _check(growing, columns, inputs)
    waiting: list[Row] = []
    file = None

    def add(row: Row) -> None:
        nonlocal file
        waiting.append(row)
        if not file and not row.get("error"):
            file = stack.enter_context(growing.open("wb"))
            file.write(to_csv(list(row), []))
        if file:  # flushed at once, so that even a kill keeps it
            file.write(csv_lines(one.values() for one in waiting))
            file.flush()
            waiting.clear()

    try:
        with ExitStack() as stack:
            yield add
    except BaseException:
        if file:
            complain(f"The run stopped early; its finished rows are in {growing}.")
        raise
    if file:
        growing.replace(path)
    else:
        complain(f"There is no result, so {path.name} was not written.")


def _check(path: Path, columns: Collection[str], inputs: Inputs) -> None:
    if any(Path(one).resolve() == path for one in inputs if one):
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
    if start and not {*columns} <= {*header}:
        raise RetaugError(
            f"{path} holds other data than earlier results; delete it, or give --csv another name."
        )
