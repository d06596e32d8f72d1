"""The files that every bundle has: the two runtimes, and the example page."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from ebbtrace_client.device.checksums import CHECKSUMS, listing
from ebbtrace_client.device.joining import joined_javascript, joined_python

_DEVICE = files("ebbtrace_client.device")
_RUNTIME, _CONTRIBUTE = "ebbtrace_device", "ebbtrace_contribute"
_NOT_FOR_BROWSERS = (".py", ".d.mts")


@cache
def shipped_files() -> Mapping[str, bytes]:
    browser = _DEVICE / "browser"
    types = [browser / f"{name}.d.mts" for name in (_RUNTIME, _CONTRIBUTE)]
    copied = [*types, *(_DEVICE / "page").iterdir()]
    # A browser installs any service worker that parses, and no part of a block does.
    worker = b"{\n%s}" % (_DEVICE / "page" / "service-worker.js").read_bytes()
    return {
        f"{_RUNTIME}.py": joined_python(_DEVICE / "runtime", _RUNTIME).encode(),
        f"{_CONTRIBUTE}.py": joined_python(_DEVICE / "runtime", _CONTRIBUTE, _RUNTIME).encode(),
        f"{_RUNTIME}.mjs": joined_javascript(browser, _RUNTIME).encode(),
        f"{_CONTRIBUTE}.mjs": joined_javascript(browser, _CONTRIBUTE, _RUNTIME).encode(),
        **{file.name: file.read_bytes() for file in copied},
        "service-worker.js": worker,
        "service-worker-spare.js": worker,
        "update_checksums.py": (_DEVICE / "checksums.py").read_bytes(),
    }


def page_checksums(contents: Mapping[str, bytes]) -> dict[str, bytes]:
    """Give the file by which a browser knows that it has the whole of a bundle's `contents`."""
    served = {name: file for name, file in contents.items() if not name.endswith(_NOT_FOR_BROWSERS)}
    return {CHECKSUMS: listing(served)}
