"""The files that every bundle has: the two runtimes, and the example page."""

import re
from importlib.resources import files
from importlib.resources.abc import Traversable

_DEVICE = files("ebbtrace_client.device")
# An import of a neighbouring module, whose name is the first group.
_PYTHON_IMPORT = re.compile(r"^from \.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)
_JAVASCRIPT_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+)\.mjs";\n', re.MULTILINE)
_JAVASCRIPT_EXPORT = re.compile(r"^export (?!\{)", re.MULTILINE)


def shipped_files() -> dict[str, bytes]:
    python = _joined(_DEVICE / "runtime", ".py", _PYTHON_IMPORT)
    javascript = _joined(_DEVICE / "browser", ".mjs", _JAVASCRIPT_IMPORT)
    copied = [_DEVICE / "browser" / "ebbtrace_device.d.mts", *(_DEVICE / "page").iterdir()]
    return {
        "ebbtrace_device.py": python.encode(),
        "ebbtrace_device.mjs": _JAVASCRIPT_EXPORT.sub("", javascript).encode(),
        **{file.name: file.read_bytes() for file in copied},
    }


def _joined(folder: Traversable, suffix: str, imports: re.Pattern[str]) -> str:
    """Make one file of a runtime, by putting each module where it is first imported."""
    seen = set()

    def text_of(module: str) -> str:
        if module in seen:
            return ""
        seen.add(module)
        source = (folder / f"{module}{suffix}").read_text(encoding="utf-8")
        return imports.sub(lambda found: text_of(found[1]), source) + "\n\n"

    return text_of("ebbtrace_device").rstrip() + "\n"
