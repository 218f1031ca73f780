"""Datasets, their file formats, and image transforms."""

from minicl.data.catalog import data_folder, load_dataset
from minicl.data.dataset import Dataset
from minicl.data.transforms import rotate

__all__ = ["Dataset", "data_folder", "load_dataset", "rotate"]
