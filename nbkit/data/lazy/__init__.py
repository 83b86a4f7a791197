"""Reading and summarizing dask frames, a few partitions at a time."""
