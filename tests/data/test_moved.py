"""The first release had the readers directly in `minicl.data`. Its programs still work."""

from importlib import import_module

import numpy as np
import pytest

from minicl import from_arrays, load_dataset
from tests.data import files as f

RELEASED = {
    "arrays": "TEST_SHARE Examples from_arrays assemble",
    "catalog": "BUNDLED_MNIST SYSTEM_DATASETS MARKS data_folder known_name load_dataset places",
    "dataset": "Dataset",
    "download": "TIMEOUT download_files",
    "folders": "by_role read_class_folders",
    "idx": "TYPES is_idx read_idx",
    "images": "EXTENSIONS FORMATS LARGEST_KEPT USUAL_SIZE is_image read_images",
    "labels": "MISSING is_missing number_labels",
    "layouts": "Splits find read_mnist_like read_svhn refuse_pickled_cifar read_cifar read_gtsrb "
    "read_tiny_imagenet",
    "limits": "MOST_VALUES MOST_BYTES MOST_FILES MOST_CLASSES MOST_PIXELS require_size",
    "listing": "ARCHIVES LITTER DAMAGE NotFoundError reading File tidy list_files role",
    "own": "Splits read_own",
    "rows": "SEPARATORS SAMPLE NUMBER Row is_table is_number column_key read_rows",
    "sources": "Source SOURCES",
    "tables": "LABEL_NAMES ROW_NUMBERS THOUSANDS ADVICE Table read_table",
    "transforms": "rotate permute crop_and_flip",
}


@pytest.mark.parametrize("module", RELEASED)
def test_each_name_is_still_in_its_module(module):
    assert set(RELEASED[module].split()) <= set(dir(import_module(f"minicl.data.{module}")))


def test_the_functions_take_their_earlier_arguments(tmp_path):
    from minicl.data import arrays, folders, listing, own, tables

    images = {f"{s}/{c}/0.png": f.image(f.GREY[c]) for s in ("train", "test") for c in (0, 1)}
    f.write(tmp_path, f.under("images", images) | {"a.csv": "u,kind\n" + "1,5\n2,6\n" * 2})
    table, *files = listing.list_files([tmp_path], archives=False)
    x, y, columns = tables.read_table(table, "kind")
    assert (x.tolist(), y.tolist(), columns) == ([[1], [2]] * 2, ["5", "6"] * 2, ["u"])
    assert arrays.assemble(arrays.Examples(x, y, "a"), None, "a").digest == from_arrays(x, y).digest
    assert folders.by_role(files, folders_only=True) == (files[2:], files[:2])
    np.testing.assert_array_equal(
        folders.read_class_folders(files, tmp_path, None)[1].x, f.GREY[:2]
    )
    assert (
        own.read_own(tmp_path, files, "a", None, 5).digest
        == load_dataset(tmp_path, image_size=5).digest
    )
