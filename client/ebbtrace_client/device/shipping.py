"""The files that every bundle has: the two runtimes, and the example page."""

from importlib.resources import files

from ebbtrace_client.device.joining import joined_javascript, joined_python

_DEVICE = files("ebbtrace_client.device")
_RUNTIME = "ebbtrace_device"


def shipped_files() -> dict[str, bytes]:
    copied = [_DEVICE / "browser" / f"{_RUNTIME}.d.mts", *(_DEVICE / "page").iterdir()]
    return {
        f"{_RUNTIME}.py": joined_python(_DEVICE / "runtime", _RUNTIME).encode(),
        f"{_RUNTIME}.mjs": joined_javascript(_DEVICE / "browser", _RUNTIME).encode(),
        **{file.name: file.read_bytes() for file in copied},
    }
