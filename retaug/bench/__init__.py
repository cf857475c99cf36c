"""Private. Measures speed and memory, each time beside its reference in the same run."""

from collections.abc import Iterator, Sequence

from retaug.bench import commands, models, pages, worth
from retaug.bench.measuring import Measurement
from retaug.common.errors import RetaugError

_BENCHES = {
    "explain": models.explain,
    "pretrained": models.pretrained,
    "questions": models.questions,
    "start": pages.start,
    "click": pages.click,
    "train": models.train,
    "search": models.search,
    "map": pages.large_map,
    "server": pages.server_memory,
    "growth": commands.growth,
    "refusals": commands.refusals,
    "study": commands.study,
    "audit": commands.audit,
    "worth": worth.labels,
    "false-gains": worth.false_gains,
    "worth-speed": worth.speed,
    "passages": worth.passages,
}


def measure(names: Sequence[str]) -> Iterator[Measurement | RetaugError]:
    """Runs the benchmarks of these names, or all of them.

    One that cannot run here, for want of a browser or a dataset, does not stop the others.
    """
    for name in names:
        if name not in _BENCHES:
            raise RetaugError(f"There is no benchmark {name!r}; use {', '.join(_BENCHES)}.")
    for name in names or _BENCHES:
        try:
            yield from _BENCHES[name]()
        except RetaugError as error:
            yield RetaugError(f"{name}: {error}")
