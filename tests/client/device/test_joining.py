"""Joining a runtime's modules must not change what any name means."""

import shutil
import subprocess
import sys
from types import ModuleType

import pytest

from ebbtrace.errors import RunError
from ebbtrace_client.device.joining import joined_javascript, joined_python


@pytest.mark.parametrize(
    ("part", "rest", "name"),
    [
        ("_MOST = 1", "_MOST = 2", "_MOST"),
        ("from time import time", "from datetime import time", "time"),
        ("def least(x): return min(x)", "def min(x): return 0", "min"),
        ("import json as codec", "for codec in 'ab': pass", "codec"),
    ],
)
def test_a_python_name_with_two_meanings_is_refused(tmp_path, part, rest, name):
    (tmp_path / "part.py").write_text(f"{part}\nused = 1\n")
    (tmp_path / "main.py").write_text(f"from .part import used\n{rest}\n")
    with pytest.raises(RunError, match=f"{name} is both"):
        joined_python(tmp_path, "main")


def test_python_modules_share_what_they_import(tmp_path):
    (tmp_path / "part.py").write_text("import math\nroot = math.sqrt(9)\n")
    main = "import math\nfrom .part import (\n    root as side,\n)\narea = math.pow(side, 2)\n"
    (tmp_path / "main.py").write_text(main)
    exec(joined_python(tmp_path, "main"), names := {})
    assert names["area"] == 9


@pytest.mark.skipif(not shutil.which("node"), reason="It needs Node")
def test_each_javascript_module_keeps_its_own_names(tmp_path):
    (tmp_path / "part.mjs").write_text(
        "const MOST = 1;\nexport function read() {\n  return [MOST, Number('7')];\n}\n"
    )
    (tmp_path / "main.mjs").write_text(
        'import { read as first } from "./part.mjs";\n'
        "const MOST = 2;\nconst Number = () => 0;\n"
        "const all = [...first(), MOST, Number('7')];\nexport { all };\n"
    )
    (tmp_path / "one.mjs").write_text(
        f"{joined_javascript(tmp_path, 'main')}console.log(`${{all}}`);"
    )
    assert subprocess.check_output(["node", tmp_path / "one.mjs"]) == b"1,7,2,0\n"


def test_a_second_python_file_takes_what_the_first_has_from_there(tmp_path, monkeypatch):
    (tmp_path / "part.py").write_text("class Shared: pass\n_MOST = 1\n")
    (tmp_path / "main.py").write_text("from .part import Shared\n")
    second = "from ebbtrace.reports.signs import bits_for\nfrom .part import Shared\n_MOST = 2\n"
    (tmp_path / "second.py").write_text(second)
    first = ModuleType("main")
    exec(joined_python(tmp_path, "main"), vars(first))
    monkeypatch.setitem(sys.modules, "main", first)
    exec(joined_python(tmp_path, "second", beside="main"), names := {"__package__": ""})
    assert (names["Shared"], names["bits_for"].__globals__["_MOST"]) == (first.Shared, 2)

    (tmp_path / "second.py").write_text(f"{second}GAIN = 1\n")
    with pytest.raises(RunError, match="GAIN is both"):
        joined_python(tmp_path, "second", beside="main")
