"""Making one file of a runtime's modules, in which every name means what it did before."""

import ast
import re
import symtable
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

from ebbtrace.errors import RunError

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.mjs";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)
_EXPORT_LIST = re.compile(r"^export \{([\w\s,]*)\};$", re.MULTILINE)
_REPORTS = "ebbtrace.reports"
"""The one part of the package that a runtime may import, since that imports no other."""


def joined_javascript(folder: Traversable, entry: str, beside: str | None = None) -> str:
    """Give each module a function as its scope. Any other form of export would not parse.

    The modules that are in the file of the entry `beside` are imported from there.
    """
    scopes: dict[str, str] = {}

    def add(module: str) -> str:
        source = (folder / f"{module}.mjs").read_text(encoding="utf-8")
        names = ", ".join(name.strip() for name in _exports(source))
        body = _IMPORT.sub(imported, _EXPORT_LIST.sub("", _EXPORT.sub("", source)))
        scope = f"(() => {{\n{body}\nreturn {{ {names} }};\n}})()"
        scopes[module] = f"export const ${module} = {scope};\n\n"
        return names

    def imported(found: re.Match[str]) -> str:
        if found[2] not in scopes:
            add(found[2])
        return f"const {found[1].replace(' as ', ': ')} = ${found[2]};"

    if beside:
        add(beside)
        scopes = {name: f'import {{ ${name} }} from "./{beside}.mjs";\n' for name in scopes}
    public = add(entry)
    return f"{''.join(scopes.values())}export const {{ {public} }} = ${entry};\n"


def _exports(source: str) -> list[str]:
    return [*_EXPORT.findall(source), *_EXPORT_LIST.findall(source)]


def joined_python(folder: Traversable, entry: str, beside: str | None = None) -> str:
    """Put each module where it is first imported, and refuse a name that has two meanings.

    They share one scope, so that the file's classes can be pickled and its types checked.
    The modules that are in the file of the entry `beside` are imported from there.
    """
    seen, elsewhere, meanings = set[str](), set[str](), dict[str, str]()

    def text_of(module: str) -> str:
        if module in seen:
            return ""
        seen.add(module)
        package, _, stem = module.rpartition(".")
        source = ((files(package) if package else folder) / f"{stem}.py").read_text("utf-8")
        tree, lines = ast.parse(source), source.split("\n")
        for name, meaning in _meanings(module, source, tree):
            if meanings.setdefault(name, meaning) != meaning:
                raise RunError(
                    f"In the device's runtime, {name} is both {meanings[name]} and {meaning}. "
                    "Rename one, as the modules are shipped in one file."
                )
        for line in tree.body:
            if isinstance(line, ast.ImportFrom) and (line.level or _REPORTS in str(line.module)):
                first, end = line.lineno - 1, line.end_lineno or line.lineno
                lines[first:end] = [in_place_of(line, module), *[""] * (end - first - 1)]
        return "\n".join(lines) + "\n"

    def in_place_of(line: ast.ImportFrom, module: str) -> str:
        if (home := _home(line, module)) in elsewhere:
            # An app may keep the two files in a package of its own.
            names = f"{beside} import {', '.join(map(ast.unparse, line.names))}"
            return f"if __package__:\n    from .{names}\nelse:\n    from {names}\n"
        renamed = (a for a in line.names if a.asname not in (None, a.name))
        return text_of(home) + "".join(f"{a.asname} = {a.name}\n" for a in renamed)

    if beside:
        text_of(f".{beside}")
        elsewhere |= seen
        meanings.clear()
    return text_of(f".{entry}").rstrip() + "\n"


def _home(line: ast.ImportFrom, module: str) -> str:
    """Name the module that `line` imports from. Those of the runtime begin with a dot."""
    return f"{module.rpartition('.')[0]}.{line.module}" if line.level else str(line.module)


def _meanings(module: str, source: str, tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield each global name that a module binds or reads, with where its value comes from."""
    origins: dict[str, str] = {}
    for line in ast.walk(tree):
        if isinstance(line, ast.ImportFrom):
            home = _home(line, module)
            origins |= {a.asname or a.name: f"{home}.{a.name}" for a in line.names}
        elif isinstance(line, ast.Import):
            for a in line.names:
                package = a.name.partition(".")[0]
                origins[a.asname or package] = a.name if a.asname else package
    top = symtable.symtable(source, module, "exec")
    own = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned()}
    scopes = [top]
    for scope in scopes:
        scopes += scope.get_children()
        for name in (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()):
            yield name, f"{module}.{name}" if name in own else origins.get(name, "built in")
