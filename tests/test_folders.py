from pathlib import Path

import grimp

import spanflow

SOURCE = Path(spanflow.__file__).parent.parent


def folder_of(module):
    return module if (SOURCE / module.replace(".", "/")).is_dir() else module.rpartition(".")[0]


def test_no_folder_and_its_subfolder_import_each_other():
    """Import-linter compares only siblings. The top folder is left out, as it holds both the API and the errors."""
    graph = grimp.build_graph("spanflow", cache_dir=None)
    imports = {
        (folder_of(module), folder_of(imported)): f"{module} imports {imported}"
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
    }
    assert [case for (a, b), case in imports.items() if a != b and "spanflow" not in (a, b) and (b, a) in imports] == []
