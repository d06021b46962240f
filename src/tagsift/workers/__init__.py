"""Independent tasks, run on threads or on a Dask cluster."""
