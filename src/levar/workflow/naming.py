"""A name for each input's result that collides with nothing."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from levar.io.read.registry import scene_name
from levar.workflow.exporting import safe_name
from levar.workflow.inputs import Input
from levar.workflow.record import RECORD, Record, result_name


def result_names(inputs: list[Input], folder: Path) -> list[str]:
    """The file's stem; where two share it, or another input's result has it, a longer name.

    An input keeps the name that it got in an earlier batch. No name leads to a file that is read.
    """
    records = {
        name: record
        for name in (path.name.removesuffix(RECORD) for path in folder.glob("*" + RECORD))
        if (record := Record.find(folder, name))
    }
    read = {
        (result_name(file) or "").casefold()
        for item in inputs
        for file in map(Path.resolve, item.files())
        if file.parent == folder.resolve()
    }
    # The result of an input that has since moved leaves its name open, to be resumed or replaced.
    owners = {
        name: Path(record.source).resolve()
        for name, record in sorted(records.items(), reverse=True)
        if record.source and Path(record.source).exists()
    }
    earlier = {source: name for name, source in owners.items() if name.casefold() not in read}
    taken = read | {name.casefold() for name in owners}
    stems = Counter(scene_name(item.path).casefold() for item in inputs)
    neighbours = Counter((item.path.parent, scene_name(item.path).casefold()) for item in inputs)

    def choose(item: Input) -> str:
        for file in map(Path.resolve, item.own_files()):
            if file in earlier:
                return earlier[file]
        path = item.path
        stem = scene_name(path).casefold()
        options = _names(path, stems[stem] == 1, neighbours[path.parent, stem] == 1)
        name = next(name for name in options if name.casefold() not in taken)
        taken.add(name.casefold())
        return name

    return [choose(item) for item in inputs]


def _names(path: Path, alone_in_batch: bool, alone_in_folder: bool) -> Iterator[str]:
    if alone_in_batch:
        yield safe_name(scene_name(path))
    longer = path.name.replace(".", "_")
    if alone_in_folder:
        longer = f"{path.resolve().parent.name}_{scene_name(path)}"
    yield safe_name(longer)
    yield from (f"{safe_name(longer)}-{number}" for number in count(2))
