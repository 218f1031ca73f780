import numpy as np
import pytest
from PIL import Image

from minicl import InputError, Task, load_dataset
from minicl.data import catalog, data_folder
from minicl.data.formats.listing import NotFoundError
from tests.data import files as f
from tests.data.files import gzipped, load_small, tarred, under, write, zipped

pytestmark = pytest.mark.filterwarnings("ignore:.*is not the published file")

CIFAR10 = under("cifar-10-batches-bin", f.CIFAR10)
CIFAR100 = under("cifar-100-binary", f.CIFAR100)
TINY = under("tiny-imagenet-200", f.TINY_IMAGENET)
GTSRB_TEST = f.GTSRB_TEST | f.GTSRB_LABELS
GTSRB_OFFICIAL = f.gtsrb_training("GTSRB/Final_Training/Images") | GTSRB_TEST
LAYOUTS = {
    "fashion-mnist": {
        "torchvision": under("FashionMNIST/raw", f.FASHION | gzipped(f.FASHION))
        | under("MNIST/raw", dict.fromkeys(f.FASHION, b"never opened")),
        "loose": gzipped(f.FASHION),
        "unpacked with dots": {k.replace("-idx", ".idx"): v for k, v in f.FASHION.items()},
        "second download": gzipped({f"{k} (1)": v for k, v in f.FASHION.items()}),
        "unpacked but still called gz": {f"{k}.gz": v for k, v in f.FASHION.items()},
        "kaggle": {"archive (2).zip": zipped({f"{k}/{k}": v for k, v in f.FASHION.items()})},
        "kaggle csv": {
            "fashion-mnist_train.csv": f.fashion_csv(slice(5)),
            "fashion-mnist_test.csv": f.fashion_csv(slice(5, 7)),
        },
    },
    "svhn": {
        "torchvision": f.SVHN,
        "second download": {k.replace(".mat", "(1).mat"): v for k, v in f.SVHN.items()},
        "kaggle": {"archive.zip": zipped(f.SVHN)},
    },
    "cifar10": {
        "archive": {"cifar-10-binary.tar.gz": tarred(CIFAR10)},
        "second download": {"cifar-10-binary.tar (1).gz": tarred(CIFAR10)},
        "wget": {"cifar-10-binary.tar.gz.1": tarred(CIFAR10)},
        "beside others": CIFAR10 | CIFAR100 | {"cifar-10-batches-py/data_batch_1": b"pickle"},
        "loose": f.CIFAR10,
    },
    "cifar100": {
        "archive": {"cifar-100-binary.tar.gz": tarred(CIFAR100)},
        "unpacked": CIFAR10 | CIFAR100,
        "loose": f.CIFAR100,
    },
    "gtsrb": {
        "torchvision": under("gtsrb", f.GTSRB_TRAINING | GTSRB_TEST | f.GTSRB_ZIPS),
        "archives": f.GTSRB_ZIPS,
        "official": GTSRB_OFFICIAL,
        "both training sets": f.GTSRB_TRAINING
        | GTSRB_OFFICIAL
        | {"GTSRB/Final_Training/Images/00003/00000_00000.ppm": f.image(f.COLOUR[0])},
        "kaggle": {"archive.zip": zipped(f.GTSRB_KAGGLE)},
    },
    "tiny-imagenet": {"archive": {"tiny-imagenet-200.zip": zipped(TINY)}, "unpacked": TINY},
}
IMAGES = {"fashion-mnist": f.GREY, "tiny-imagenet": f.LARGE}
CLASSES = {"cifar100": 100, "gtsrb": 43, "tiny-imagenet": 200}


@pytest.mark.parametrize(("name", "layout"), [(n, k) for n in LAYOUTS for k in LAYOUTS[n]])
def test_files_are_found_and_read_as_they_are(tmp_path_factory, name, layout):
    dataset = load_small(name, write(tmp_path_factory.mktemp("data"), LAYOUTS[name][layout]))
    f.assert_holds(dataset, IMAGES.get(name, f.COLOUR), f.LABELS, train=5)
    assert (dataset.name, dataset.classes) == (f"{name}-5", CLASSES.get(name, 10))


@pytest.mark.parametrize("files", [f.SVHN, CIFAR10, CIFAR100, f.GTSRB_ZIPS, f.GTSRB_KAGGLE, TINY])
def test_a_path_in_a_published_layout_is_read_as_that_dataset(tmp_path, files):
    dataset = load_small(write(tmp_path / "mine", files | {"README.md": "Data"}), None)
    f.assert_holds(dataset, f.LARGE if files is TINY else f.COLOUR, f.LABELS, train=5)
    assert dataset.name == "mine"


def test_gtsrbs_training_set_is_not_split_since_frames_of_one_sign_would_be_on_both_sides(tmp_path):
    with pytest.raises(InputError, match="laid out as gtsrb, but there is no GT-final_test"):
        load_dataset(write(tmp_path, f.GTSRB_TRAINING))


def test_gtsrb_is_resized_and_normalised(tmp_path):
    sign = Image.fromarray(f.pixels(50, 41, 3))
    files = GTSRB_OFFICIAL | {"GTSRB/Final_Test/Images/00005.ppm": f.image(sign, "PPM")}
    x, _ = Task("", load_small("GTSRB", write(tmp_path, files))).test_data()
    small = np.array(sign.resize((32, 32), Image.Resampling.BILINEAR)) / 255
    expected = (small - [0.3403, 0.3121, 0.3214]) / [0.2724, 0.2608, 0.2669]
    np.testing.assert_allclose(x[0], expected.ravel(), atol=1e-5)


def test_svhn_is_normalised(tmp_path):
    x, _ = Task("", load_small("svhn", write(tmp_path, f.SVHN))).train_data()
    expected = (f.COLOUR[0] / 255 - [0.4377, 0.4438, 0.4728]) / [0.1980, 0.2010, 0.1970]
    np.testing.assert_allclose(x[0], expected.ravel(), atol=1e-5)


def test_debians_package_is_found(tmp_path, monkeypatch):
    write(tmp_path / "fashion-mnist", gzipped(f.FASHION))
    monkeypatch.setattr(catalog, "SYSTEM_DATASETS", tmp_path)
    f.assert_holds(load_small("Fashion_MNIST", None), f.GREY, f.LABELS, train=5)


def test_the_data_folder_is_the_option_or_else_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("MINICL_DATA", str(tmp_path))
    assert (data_folder(), data_folder(tmp_path / "a")) == (tmp_path, tmp_path / "a")


def test_mnists_fingerprint_never_changes(mnist):
    assert mnist.digest == "c46303c9581ddcf7"  # stored results refer to it


@pytest.mark.parametrize(("prefix", "part"), [("t10k", "test"), ("train", "train")])
def test_mnist_is_not_mistaken_for_fashion_mnist(tmp_path, mnist, prefix, part):
    y = getattr(mnist, f"y_{part}")
    files = {
        f"{prefix}-images-idx3-ubyte": f.idx(np.zeros((len(y), 1, 1))),
        f"{prefix}-labels-idx1-ubyte": f.idx(y),
    }
    with pytest.raises(NotFoundError, match="from MNIST, not Fashion-MNIST"):
        load_dataset("fashion-mnist", write(tmp_path, f.FASHION | files))


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("cifar10", {"cifar-10-batches-py/data_batch_1": b"pickle"}),
        ("cifar100", {"cifar-100-python.tar.gz": tarred({"cifar-100-python/train": b"pickle"})}),
    ],
)
def test_pickled_cifar_is_pointed_to_the_binary_version(tmp_path, name, files):
    write(tmp_path, files)
    for arguments in [(name, tmp_path), (tmp_path,)]:
        with pytest.raises(InputError, match=r"a pickle.*use the binary version"):
            load_dataset(*arguments)


@pytest.mark.parametrize(
    ("name", "layout", "file"),
    [
        ("fashion-mnist", "loose", "t10k-images-idx3-ubyte.gz"),
        ("fashion-mnist", "kaggle csv", "fashion-mnist_train.csv"),
        ("svhn", "torchvision", "test_32x32.mat"),
        ("cifar10", "archive", "cifar-10-binary.tar.gz"),
        ("cifar100", "loose", "train.bin"),
        ("gtsrb", "archives", "GTSRB_Final_Test_Images.zip"),
        ("gtsrb", "official", "GTSRB/Final_Test/Images/00005.ppm"),
    ],
)
@pytest.mark.parametrize("kept", [0, 0.02, 0.7])
def test_a_truncated_file_is_named(tmp_path, name, layout, file, kept):
    files = LAYOUTS[name][layout]
    write(tmp_path, files | {file: files[file][: int(kept * len(files[file]))]})
    with pytest.raises(InputError, match=file):
        load_dataset(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("fashion-mnist", f.FASHION | {"t10k-labels-idx1-ubyte": f.idx([1])}, "2 examples but 1"),
        ("svhn", f.SVHN | {"test_32x32.mat": f.mat(f.COLOUR[:1], [11])}, "beyond svhn's 10"),
        ("svhn", {"train_32x32.mat": b""}, "there is no test_32x32.mat"),
        ("gtsrb", f.GTSRB_TRAINING | f.GTSRB_LABELS, "there is no 00006.ppm"),
        ("tiny-imagenet", TINY | {"tiny-imagenet-200/wnids.txt": "n00"}, "wnids.txt lacks"),
        (
            "fashion-mnist",
            dict.fromkeys(["fashion_train.csv", "fashion_test.csv"], "")
            | {"fashion_train.csv": f.fashion_csv(slice(5)).replace(",255,", ",256,")},
            "not whole numbers in 0-255",
        ),
        ("gtsrb", GTSRB_OFFICIAL | {"GT-final_test.csv": "Filename;ClassId"}, "csv lists no"),
        ("cifar11", {}, "not a file or folder, nor one of mnist"),
    ],
)
def test_files_that_do_not_fit(tmp_path, name, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(name, write(tmp_path, files))


def test_tiny_imagenets_lists_may_have_been_saved_on_windows(tmp_path):
    lists = {k: "\ufeff" + v.replace("\n", "\r\n") for k, v in TINY.items() if k.endswith(".txt")}
    lists = {k: v.replace("\t", ";") for k, v in lists.items()}
    f.assert_holds(load_small("tiny-imagenet", write(tmp_path, TINY | lists)), f.LARGE, f.LABELS, 5)
