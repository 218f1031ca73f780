"""Downloading a dataset. This is minicl's only use of the internet, and only on request."""

import os
import sys
from pathlib import Path

from minicl.data.sources import SOURCES
from minicl.errors import InputError
from minicl.plotting import notebook_shell

TIMEOUT = 60  # seconds of silence


def download_files(name: str, folder: Path, mirror: str | None = None) -> None:
    """Fetch the files of `name` that `folder` lacks. A mirror serves each as MIRROR/name/file.

    pooch writes to a temporary file, and gives it its name only once the checksum is right.
    """
    import pooch

    source, mirror = SOURCES[name], mirror or os.environ.get("MINICL_MIRROR")
    pooch.get_logger().setLevel("WARNING")
    for file, sha256 in source.files.items():
        url = f"{mirror.rstrip('/')}/{name}/{file}" if mirror else source.url + file
        bar = sys.stderr.isatty() or bool(notebook_shell())  # a log file gets none
        downloader = pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT)
        try:
            pooch.retrieve(url, f"sha256:{sha256}", file, folder, downloader=downloader)
        except (OSError, ValueError) as error:  # requests' errors are OSErrors
            wrong_file = not isinstance(error, OSError)
            cause = "what came is not the file: its checksum differs" if wrong_file else error
            raise InputError(
                f"could not download {url} ({cause}). Try again, set a mirror with --mirror, or "
                f"fetch it by hand and save it as {folder / file}"
            ) from error
