"""Copies spanflow's modules in the form that transformers loads: side by side, importing each other relatively."""

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from spanflow.version import __version__


def flat_name(module: str) -> str:
    return module.replace(".", "_")


def _source(module: str) -> str:
    spec = find_spec(module)
    assert spec is not None
    return Path(str(spec.origin)).read_text(encoding="utf-8")


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.Import | ast.ImportFrom, str]]:
    """Each statement with what it needs: one of spanflow's modules, or another package."""
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            name = str(node.module) if isinstance(node, ast.ImportFrom) else node.names[0].name
            yield node, name if name.startswith("spanflow.") else name.partition(".")[0]


def copy_code(entry: str, late: Sequence[str], folder: Path) -> None:
    """Write the module `entry`, the classes `late`, which it imports late, and all that importing them imports.

    What they import only later, such as ONNX Runtime, is cut out, since transformers would insist on having it.
    """
    named = "".join("\nfrom {0} import {2}\n".format(*each.rpartition(".")) for each in late)
    sources, libraries, waiting = {}, set(sys.stdlib_module_names), [entry]
    while waiting:
        if not (name := waiting.pop()).startswith("spanflow."):
            libraries.add(name)
        elif name not in sources:
            # transformers takes along only the files that an import statement names.
            sources[name] = _source(name) + (named if name == entry else "")
            waiting += [needed for _, needed in _imports(ast.parse(sources[name]).body)]
    for module, source in sources.items():
        lines = source.split("\n")
        for node, name in sorted(_imports(ast.walk(ast.parse(source))), key=lambda found: -found[0].lineno):
            if name in libraries:
                continue
            if name in sources:
                statement = ast.unparse(ast.ImportFrom(flat_name(name), node.names, level=1))
            else:
                statement = f'raise ImportError("{name} is not part of this copy")'
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + statement]
        heading = f"# A copy of {module}, from spanflow {__version__}."
        (folder / f"{flat_name(module)}.py").write_text("\n".join([heading, *lines]), encoding="utf-8")
