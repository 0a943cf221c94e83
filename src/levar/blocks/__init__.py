"""Work block by block: fields, tiles, threads, Dask chunks, pyramids and compiling."""
