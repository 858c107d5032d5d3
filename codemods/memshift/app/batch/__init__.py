"""Migrate many repositories, each in a clone, on local processes or on a Dask cluster."""
