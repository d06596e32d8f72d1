"""Write checksums.json again, so that browsers take the files of the page that you have edited.

A browser cannot tell an edited file from a half-copied one, and takes neither until then.
"""

import argparse
import hashlib
import json
import sys
from collections.abc import Mapping
from pathlib import Path

CHECKSUMS = "checksums.json"


def listing(files: Mapping[str, bytes]) -> bytes:
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    return json.dumps(sums, indent=1).encode()


def _list_again(folder: Path, added: list[Path]) -> str:
    try:
        listed = list(json.loads((folder / CHECKSUMS).read_bytes()))
    except (OSError, ValueError):
        sys.exit(f"{folder / CHECKSUMS} is missing or damaged. Export the bundle again.")
    names = {name for name in listed if (folder / name).is_file()}
    for path in added:
        if not (path.is_file() and path.resolve().is_relative_to(folder)):
            sys.exit(f"{path} is not a file in {folder}.")
        names.add(path.resolve().relative_to(folder).as_posix())
    (folder / CHECKSUMS).write_bytes(listing({n: (folder / n).read_bytes() for n in names}))
    gone = (f" {name} is gone, and no longer listed." for name in listed if name not in names)
    return f"{CHECKSUMS} lists {len(names)} files.{''.join(gone)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("added", nargs="*", type=Path, help="New files that the page needs.")
    sys.stdout.write(_list_again(Path(__file__).resolve().parent, parser.parse_args().added) + "\n")
