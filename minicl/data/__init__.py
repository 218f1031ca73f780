"""Datasets, their file formats, and image transforms."""

from minicl.data.arrays import from_arrays
from minicl.data.catalog import data_folder, load_dataset
from minicl.data.dataset import Dataset
from minicl.data.transforms import permute, rotate

__all__ = ["Dataset", "data_folder", "from_arrays", "load_dataset", "permute", "rotate"]
