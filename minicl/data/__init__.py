"""Datasets, their file formats, and image transforms."""

from minicl.data.arrays import from_arrays
from minicl.data.catalog import data_folder, load_dataset, load_datasets
from minicl.data.dataset import Dataset
from minicl.data.preparation import Preparation
from minicl.data.transforms import crop_and_flip, permute, rotate

__all__ = [
    "Dataset",
    "Preparation",
    "crop_and_flip",
    "data_folder",
    "from_arrays",
    "load_dataset",
    "load_datasets",
    "permute",
    "rotate",
]
