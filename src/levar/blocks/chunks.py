"""Fields that are not in memory, as Dask chunks with a halo. Dask does all the scheduling."""

import shutil
import sys
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from levar.base.arrays import Array, is_dask
from levar.base.limits import LAZY_BYTES
from levar.base.progress import one_pass
from levar.blocks.field import Field
from levar.blocks.mosaic import with_neighbours
from levar.blocks.threads import thread_count

CHUNK_BYTES = 64 * 2**20
CHUNK_PIXELS = 2**21
_POLL_SECONDS = 0.2


def map_chunks(
    func: Callable[..., np.ndarray],
    field: Field,
    halo: tuple[int, ...],
    leading: tuple[int, ...],
    dtype: DTypeLike,
) -> Array:
    """The lazy array of `func(chunk's field, core, origin)`, of shape (*leading, *grid)."""
    import dask.array as da

    arrays, call = _with_halo(func, field, halo)
    result = da.map_blocks(
        call if leading else _WithLeadingAxis(call),
        *arrays,
        chunks=(leading or (1,), *call.chunks),
        meta=np.empty((0,) * arrays[0].ndim, dtype),
        name=_new_name("levar"),
    )
    return result if leading else result[0]


def reduce_chunks(func: Callable[..., Any], field: Field, halo: tuple[int, ...]) -> list[Any]:
    """`func(chunk's field, core, origin)` for every chunk, computed now."""
    import dask

    arrays, call = _with_halo(func, field, halo)
    blocks = [array.to_delayed() for array in arrays]
    task = dask.delayed(call, name=_new_name("levar"), pure=False, traverse=False)
    places = np.ndindex(blocks[0].shape)
    return compute([task(*(b[at] for b in blocks), block_id=at) for at in places])


def as_dask(field: Field) -> Array:
    """The channels in use as a Dask array. Only those are ever read from a file."""
    import dask.array as da

    if is_dask(field.data):
        return field.data[field.band_index]
    view = _BandView(field.data, field.band_index, field.channels)
    stored = getattr(field.data, "chunks", None) or (1,) * (view.ndim - 1) + view.shape[-1:]
    chunks = _chunks_for(view, (field.channels, *stored[1:]))
    meta = np.empty((0,) * view.ndim, view.dtype)
    return da.from_array(view, chunks, name=_new_name("read"), meta=meta, asarray=False)


def in_memory(field: Field) -> Field:
    """The field with its channels in use, and its mask, read into memory."""
    if not field.lazy:
        return field
    mask = None if field.mask is None else np.asarray(field.mask)
    if isinstance(field.data, np.ndarray):
        return replace(field, data=np.asarray(field.data), mask=mask)
    return replace(field, data=compute([as_dask(field)])[0], mask=mask, bands=None)


def loaded_if_small(field: Field) -> Field:
    small = max(field.nbytes, 8 * field.pixels) <= LAZY_BYTES
    return in_memory(field) if small else field


def settled(result: Array, given: Array) -> Array:
    """A result as users get it: lazy only if they gave a Dask array, or if it is too large."""
    if is_dask(result) and not is_dask(given) and result.nbytes <= LAZY_BYTES:
        return compute([result])[0]
    return result


def compute(things: Sequence[Any]) -> list[Any]:
    """Compute Dask collections together, on the active cluster if there is one.

    Anything else among `things` is given back as it is.
    """
    import dask

    client = _active_client()
    if client is None:
        return list(_locally(dask.compute, *things))
    results = list(things)
    lazy = [at for at, thing in enumerate(things) if dask.is_dask_collection(thing)]
    futures = client.compute([things[at] for at in lazy])
    with _finished(client, futures):
        for at, result in zip(lazy, client.gather(futures), strict=True):
            results[at] = result
    return results


def keep(array: Array) -> Array:
    """Compute a Dask array once, and return one that is cheap to read again.

    Its values stay on the cluster, in memory if they are few, or else in a temporary folder that
    goes when the array does. Other arrays pass through.
    """
    return keep_all([array])[0] if is_dask(array) else array


def keep_all(arrays: list[Array]) -> list[Array]:
    """`keep` for several Dask arrays at once, which read what they share only once."""
    import dask

    if (client := _active_client()) is not None:
        arrays = client.persist(arrays)
        with _finished(client, client.futures_of(arrays)):
            return arrays
    folders = {k: _ChunkFolder.new() for k, a in enumerate(arrays) if a.nbytes > LAZY_BYTES // 2}
    jobs = [folders[k].saving(array) if k in folders else array for k, array in enumerate(arrays)]
    held = _locally(dask.persist, *jobs)
    return [folders[k].saved(array) if k in folders else held[k] for k, array in enumerate(arrays)]


def _with_halo(
    func: Callable[..., Any], field: Field, halo: tuple[int, ...]
) -> tuple[list[Array], "_ChunkCall"]:
    import dask.array as da
    from dask.array.overlap import ensure_minimum_chunksize

    data = as_dask(field)
    chunks = _chunks_for(data, data.chunks)[1:]
    depth = [reach if len(sides) > 1 else 0 for reach, sides in zip(halo, chunks, strict=True)]
    depth = [min(reach, length) for reach, length in zip(depth, field.shape, strict=True)]
    chunks = tuple(map(ensure_minimum_chunksize, [max(d, 1) for d in depth], chunks))
    arrays = [data]
    if is_dask(field.mask):
        arrays.append(da.asarray(field.mask)[None])
    elif field.mask is not None:
        arrays.append(da.from_array(field.mask[None], (1, *chunks), name=_new_name("mask")))
    arrays = [array.rechunk((-1, *chunks), method="tasks") for array in arrays]
    if any(depth):
        arrays = [with_neighbours(array, (0, *depth)) for array in arrays]
    return arrays, _ChunkCall(func, chunks, tuple(depth), field.nodata)


def _chunks_for(array: Array, stored: tuple[Any, ...]) -> tuple[tuple[int, ...], ...]:
    """Chunks that hold every channel, are of a useful size, and follow the `stored` ones."""
    from dask.array.core import normalize_chunks

    limit = min(CHUNK_BYTES, CHUNK_PIXELS * array.shape[0] * array.dtype.itemsize)
    wanted = (-1,) + ("auto",) * (array.ndim - 1)
    return normalize_chunks(wanted, array.shape, limit, array.dtype, previous_chunks=stored)


def _new_name(prefix: str) -> str:
    """A unique name, which spares Dask from hashing the data."""
    return f"{prefix}-{uuid.uuid4().hex}"


@dataclass(frozen=True, eq=False)
class _ChunkCall:
    func: Callable[..., Any]
    chunks: tuple[tuple[int, ...], ...]
    depth: tuple[int, ...]
    nodata: float | None

    def __call__(self, data: Array, *masks: Array, block_id: Any = None) -> Any:
        axes = list(zip(block_id[1:], self.chunks, self.depth, strict=True))
        origin = tuple(sum(sides[:at]) for at, sides, _ in axes)
        core = tuple(slice(d * (at > 0), d * (at > 0) + sides[at]) for at, sides, d in axes)
        mask = masks[0][(slice(None),) * len(data.shape)][0] if masks else None
        return self.func(Field(data, mask, self.nodata), core, origin)


@dataclass(frozen=True, eq=False)
class _WithLeadingAxis:
    call: _ChunkCall

    def __call__(self, *blocks: Array, block_id: Any = None) -> np.ndarray:
        return self.call(*blocks, block_id=block_id)[None]


class _BandView:
    """Some bands of a stored array, read together for each window."""

    def __init__(self, data: Array, bands: slice | list[int], count: int) -> None:
        self.data = data
        self.bands = bands
        self.shape = (count, *data.shape[1:])
        self.dtype = np.dtype(data.dtype)
        self.ndim = len(data.shape)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        window = tuple(at if isinstance(at, slice) else slice(at, at + 1) for at in index[1:])
        single = tuple(slice(None) if isinstance(at, slice) else 0 for at in index[1:])
        values = self.data[(self.bands, *window)]
        return (values if np.ma.isMaskedArray(values) else np.asarray(values))[(index[0], *single)]


@dataclass(frozen=True, eq=False)
class _ChunkFolder:
    path: Path

    @classmethod
    def new(cls) -> "_ChunkFolder":
        folder = cls(Path(tempfile.mkdtemp(prefix="levar-")))
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
        return folder

    def saving(self, array: Array) -> Array:
        meta = np.empty((0,) * array.ndim, bool)
        return array.map_blocks(
            self._save, chunks=(1,) * array.ndim, meta=meta, name=_new_name("saving")
        )

    def saved(self, like: Array) -> Array:
        import dask.array as da

        meta = np.empty((0,) * like.ndim, like.dtype)
        return da.map_blocks(self._load, chunks=like.chunks, meta=meta, name=_new_name("kept"))

    def _file(self, block_id: tuple[int, ...]) -> Path:
        return self.path / ("-".join(map(str, block_id)) + ".npy")

    def _save(self, block: np.ndarray, block_id: Any = None) -> np.ndarray:
        np.save(self._file(block_id), block)
        return np.ones((1,) * block.ndim, bool)

    def _load(self, block_id: Any = None) -> np.ndarray:
        return np.load(self._file(block_id))


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client

    with suppress(ValueError):
        return default_client()
    return None


def _locally(run: Callable[..., Any], *things: Any) -> Any:
    """`run` is `dask.compute` or `dask.persist`."""
    import dask
    from dask.callbacks import Callback, normalize_callback

    def after_task(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        left = sum(len(state[kind]) for kind in ("ready", "waiting", "running"))
        advance(len(state["finished"]) / (len(state["finished"]) + left))

    # Entering the callback would install it for every thread, napari's own reads among them.
    callbacks = [normalize_callback(Callback(posttask=after_task))]
    # Two threads more than there are cores keep the disk busy while the others compute.
    workers = dask.config.get("num_workers", thread_count() + 2)
    with one_pass() as advance:
        return run(*things, callbacks=callbacks, num_workers=workers)


@contextmanager
def _finished(client: Any, futures: list[Any]) -> Iterator[None]:
    from distributed import wait

    try:
        with one_pass() as advance:
            while pending := [future for future in futures if not future.done()]:
                advance(1 - len(pending) / len(futures))
                with suppress(TimeoutError):
                    wait(pending, timeout=_POLL_SECONDS)
            yield
    except BaseException:
        client.cancel(futures)
        raise
