"""Small files in the published layouts. No image is symmetric, so a swapped axis shows."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from minicl import load_dataset


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def idx(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def image(array, format="PNG", **options):
    """PNG unless told otherwise, whatever the file is called, so that pixels can be compared."""
    picture = array if isinstance(array, Image.Image) else Image.fromarray(array)
    return saved(lambda file: picture.save(file, format, **options))


def npz(**arrays):
    return saved(lambda file: np.savez(file, **arrays))


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def gzipped(files):
    return {f"{name}.gz": gzip.compress(data) for name, data in files.items()}


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def load_small(name, folder, **options):
    with pytest.warns(UserWarning, match="not the usual"):
        return load_dataset(name, folder, **options)


def assert_holds(dataset, x, y, train):
    """The first `train` examples are the training set, and the rest the test set."""
    np.testing.assert_array_equal(dataset.x_train, x[:train], strict=True)
    np.testing.assert_array_equal(dataset.x_test, x[train:], strict=True)
    assert [*dataset.y_train, *dataset.y_test] == list(y)


GREY, COLOUR, LARGE = pixels(7, 28, 28), pixels(7, 32, 32, 3), pixels(7, 64, 64, 3)
LARGE[[1, 5]] = LARGE[[1, 5], :, :, :1]  # grey
LABELS = [0, 0, 1, 2, 9, 0, 2]

FASHION = {
    "train-images-idx3-ubyte": idx(GREY[:5]),
    "train-labels-idx1-ubyte": idx(LABELS[:5]),
    "t10k-images-idx3-ubyte": idx(GREY[5:]),
    "t10k-labels-idx1-ubyte": idx(LABELS[5:]),
}


def fashion_csv(part):
    rows = np.column_stack([LABELS[part], GREY[part].reshape(-1, 784)]).tolist()
    header = ["label", *(f"pixel{i}" for i in range(1, 785))]
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def mat(x, y):
    contents = {"X": np.stack(list(x), axis=-1), "y": np.array(y, float)[:, None]}
    return saved(lambda file: savemat(file, contents))


SVHN = {
    "train_32x32.mat": mat(COLOUR[:5], [10, 10, 1, 2, 9]),
    "test_32x32.mat": mat(COLOUR[5:], [10, 2]),
}


def records(numbers, coarse=b""):
    """Labels, and then the red, green and blue planes."""
    return b"".join(
        coarse + bytes([LABELS[i]]) + b"".join(COLOUR[i, :, :, c].tobytes() for c in range(3))
        for i in numbers
    )


CIFAR10 = {f"data_batch_{i + 1}.bin": records([i]) for i in range(5)}
CIFAR10["test_batch.bin"] = records([5, 6])
CIFAR100 = {"train.bin": records(range(5), b"\x13"), "test.bin": records([5, 6], b"\x13")}


def gtsrb_training(folder):
    files = {f"{LABELS[i]:05}/00000_{i:05}.ppm": image(COLOUR[i], "PPM") for i in range(5)}
    return under(folder, files | {"00000/GT-00000.csv": "Filename;ClassId\n"})


GTSRB_TRAINING = gtsrb_training("GTSRB/Training")
GTSRB_TEST = under(
    "GTSRB/Final_Test/Images",
    {f"{i:05}.ppm": image(COLOUR[i], "PPM") for i in (5, 6)}
    | {"GT-final_test.test.csv": "Filename;Width\n00005.ppm;32\n00006.ppm;32\n"},
)
GTSRB_LABELS = {"GT-final_test.csv": "Filename;Width;ClassId\n00006.ppm;32;2\n00005.ppm;32;0\n"}
GTSRB_ZIPS = {
    "GTSRB-Training_fixed.zip": zipped(GTSRB_TRAINING),
    "GTSRB_Final_Test_Images.zip": zipped(GTSRB_TEST),
    "GTSRB_Final_Test_GT.zip": zipped(GTSRB_LABELS),
}
GTSRB_KAGGLE = {
    **{f"Train/{LABELS[i]}/{LABELS[i]:05}_00000_{i:05}.png": image(COLOUR[i]) for i in range(5)},
    **{f"Test/{i:05}.png": image(COLOUR[i]) for i in (5, 6)},
    "Meta/0.png": image(GREY[0]),
    "Test/GT-final_test.csv": "Filename;Width\n00005.ppm;32\n",
    "Test.csv": "Width,ClassId,Path\n32,0,Test/00005.png\n32,2,Test/00006.png\n",
}

LARGE_FILES = [image(x[..., 0] if i in (1, 5) else x) for i, x in enumerate(LARGE)]
TINY_IMAGENET = {
    "wnids.txt": "".join(f"n0{i}\n" for i in reversed(range(10))),
    **{f"train/n0{LABELS[i]}/images/n0{LABELS[i]}_{i}.JPEG": LARGE_FILES[i] for i in range(5)},
    **{f"val/images/val_{i}.JPEG": LARGE_FILES[i] for i in (5, 6)},
    "val/val_annotations.txt": "val_6.JPEG\tn02\t0\t0\t9\t9\nval_5.JPEG\tn00\t0\t0\t9\t9\n",
    "test/images/test_0.JPEG": LARGE_FILES[0],
}
