"""Datasets and image transforms. Start with `dataset.py`; the subfolders only read files."""

from minicl.data.catalog import data_folder, load_dataset, load_datasets
from minicl.data.dataset import Dataset
from minicl.data.own.arrays import from_arrays
from minicl.data.own.choices import Choices
from minicl.data.own.preparation import Preparation
from minicl.data.showing import contact_sheet, describe
from minicl.data.transforms import crop_and_flip, permute, rotate

__all__ = [
    "Choices",
    "Dataset",
    "Preparation",
    "contact_sheet",
    "crop_and_flip",
    "data_folder",
    "describe",
    "from_arrays",
    "load_dataset",
    "load_datasets",
    "permute",
    "rotate",
]
