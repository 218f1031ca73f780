"""Downloading a dataset. This is minicl's only use of the internet, and only on request."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from minicl.data.readers.sources import SOURCES
from minicl.errors import InputError
from minicl.plotting import notebook_shell

TIMEOUT = 60  # seconds of silence


def download_files(name: str, folder: Path, mirror: str | None = None) -> None:
    """Fetch the files of `name` that `folder` lacks. A mirror serves each as MIRROR/name/file.

    pooch writes to a temporary file, and gives it its name only once the checksum is right.
    """
    import pooch

    def make_readable(path: str, action: str, _: object) -> None:
        if action != "fetch":  # it is new, and only its owner may read a temporary file
            os.chmod(path, folder.stat().st_mode & 0o644)

    source, mirror = SOURCES[name], mirror or os.environ.get("MINICL_MIRROR")
    pooch.get_logger().setLevel("WARNING")
    for file, sha256 in source.files.items():
        url = f"{mirror.rstrip('/')}/{name}/{file}" if mirror else source.url + file
        bar = sys.stderr.isatty() or bool(notebook_shell())  # a log file gets none
        downloader = pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT)
        try:
            pooch.retrieve(url, f"sha256:{sha256}", file, folder, make_readable, downloader)
        except (OSError, ValueError) as error:  # requests' errors are OSErrors
            wrong_file = not isinstance(error, OSError)
            cause = "what came is not the file: its checksum differs" if wrong_file else error
            raise InputError(
                f"could not download {url} ({cause}). Try again, set a mirror with --mirror, or "
                f"fetch it by hand and save it as {folder / file}; its SHA-256 is {sha256}"
            ) from error


def check_copies(name: str, folder: Path, used: Sequence[Path]) -> None:
    """Warn of each file that has a published file's name, but not its bytes.

    It looks in the data `folder`, at the files and folders that were `used`. A difference
    is no error, since the same data gets another checksum when it is packed again.
    """
    import pooch

    for file, sha256 in SOURCES[name].files.items():
        for path in (folder / name / file, folder / file):
            if (
                {path, path.parent} & {*used}
                and path.is_file()
                and pooch.file_hash(str(path)) != sha256
            ):
                warnings.warn(
                    f"{path} is not the published file, whose SHA-256 is {sha256}; to get that, "
                    f"move this one away and run `minicl data download {name}`",
                    stacklevel=2,
                )
