"""The two files of onnxruntime-web that the example page needs, and a bundle does not hold."""

import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from ebbtrace.errors import InputError
from ebbtrace.progress import logger

PACKAGE = "onnxruntime-web@1.31.1"
FILES = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")

_BY_HAND = f"run `npm install {PACKAGE}` in this folder, and try again."


def web_runtime() -> dict[str, bytes]:
    """Take the files from the nearest `node_modules`, or else have npm fetch them."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        installed = folder / "node_modules" / "onnxruntime-web"
        if all((installed / "dist" / name).is_file() for name in FILES):
            logger.info("Taking onnxruntime-web from %s", installed)
            return {name: (installed / "dist" / name).read_bytes() for name in FILES}
    return _fetched()


def _fetched() -> dict[str, bytes]:
    if not (npm := shutil.which("npm")):
        raise InputError(
            "The page needs onnxruntime-web, and there is no npm to fetch it with. "
            f"Install Node.js, {_BY_HAND}"
        )
    # Unlike an install, this fetches one package, runs no script, and leaves only npm's own cache.
    words = ["pack", PACKAGE, "--prefer-offline", "--ignore-scripts", "--loglevel=error"]
    logger.info("The page needs onnxruntime-web. Running: npm %s", " ".join(words))
    with TemporaryDirectory() as folder:
        done = subprocess.run([npm, *words], cwd=folder, stdout=subprocess.DEVNULL, check=False)
        if done.returncode:
            raise InputError(f"npm could not fetch onnxruntime-web. Once it can, {_BY_HAND}")
        wanted = {f"package/dist/{name}": name for name in FILES}
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return {
                wanted[member.name]: file.read()
                for member in archive
                if member.name in wanted and (file := archive.extractfile(member))
            }
