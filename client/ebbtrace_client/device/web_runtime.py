"""The files from npm that the example page needs, and a bundle does not hold."""

import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ebbtrace.errors import InputError
from ebbtrace.progress import logger

PACKAGE = "onnxruntime-web@1.31.1"
FILES = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")
REPORT_PACKAGES = ("@divviup/prio3@0.8.0", "hpke@1.1.7", "esbuild@0.28.2")
BUNDLING = ("esbuild", "prio3=@divviup/prio3", "hpke=hpke", "--bundle", "--format=esm")
"""@divviup/prio3 imports other packages by name, which a browser's worker cannot follow."""

_FETCHING = ("--prefer-offline", "--ignore-scripts", "--loglevel=error")


def web_runtime() -> dict[str, bytes]:
    """Take the files from the nearest `node_modules`, or else have npm fetch them."""
    if project := _project_with([f"onnxruntime-web/dist/{name}" for name in FILES]):
        installed = project / "node_modules" / "onnxruntime-web"
        logger.info("Taking onnxruntime-web from %s", installed)
        return {name: (installed / "dist" / name).read_bytes() for name in FILES}
    with TemporaryDirectory() as folder:
        # Unlike an install, this fetches one package, and leaves only npm's own cache.
        _npm("fetch", [PACKAGE], ["pack", PACKAGE, *_FETCHING], folder)
        wanted = {f"package/dist/{name}": name for name in FILES}
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return {
                wanted[member.name]: file.read()
                for member in archive
                if member.name in wanted and (file := archive.extractfile(member))
            }


def report_libraries() -> dict[str, bytes]:
    """Make prio3.js and hpke.js from the nearest `node_modules`, or else from what npm fetches."""
    with TemporaryDirectory() as folder:
        project = _project_with([f"{name}/package.json" for name in _names(REPORT_PACKAGES)])
        if not project:
            install = ["install", *REPORT_PACKAGES, "--prefix=.", "--no-audit", *_FETCHING]
            _npm("fetch", REPORT_PACKAGES, install, folder)
        out = Path(folder, "bundled")
        bundle = ["exec", "--no", "--", *BUNDLING, f"--outdir={out}", "--log-level=error"]
        _npm("bundle", REPORT_PACKAGES, bundle, project or folder)
        return {file.name: file.read_bytes() for file in out.iterdir()}


def _project_with(files: list[str]) -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if all((folder / "node_modules" / name).is_file() for name in files):
            return folder
    return None


def _names(packages: Sequence[str]) -> list[str]:
    return [package.rpartition("@")[0] for package in packages]


def _npm(job: str, packages: Sequence[str], words: list[str], folder: Path | str) -> None:
    names = ", ".join(_names(packages))
    by_hand = f"run `npm install {' '.join(packages)}` in this folder, and try again."
    if not (npm := shutil.which("npm")):
        raise InputError(
            f"The page needs {names}, and there is no npm to {job} with. Install Node.js, {by_hand}"
        )
    logger.info("The page needs %s. Running: npm %s", names, " ".join(words))
    if subprocess.run([npm, *words], cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode:
        raise InputError(f"npm could not {job} {names}. Mend what it said, {by_hand}")
