"""Tables to and from Minari datasets, D4RL-style HDF5 files and npz files."""

from autoeg.datasets.exporting import export_dataset
from autoeg.datasets.importing import import_dataset
from autoeg.datasets.summary import Progress, Summary

__all__ = ["Progress", "Summary", "export_dataset", "import_dataset"]
