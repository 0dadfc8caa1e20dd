"""The package as a whole: what it imports, what it never calls, and its examples."""

import ast
import doctest
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest
from support import run_python

import thalweg as tw

ROOT = Path(tw.__file__).parent
SOURCES = {path.relative_to(ROOT): path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}
LAYERS = ["errors", "expr", "engine", "local", "search", "minimizing", "fitting", "neural"]
LAYERS += ["plot", "storage", "scipy_calls", "matlab", "cli"]
# A result draws and saves itself, and a method answers SciPy's call, each through a face that it imports then.
FACES = {"result.py": ["plot", "storage"], "settings.py": ["scipy_calls"]}


def imports(source):
    """The dotted name of everything that is imported, within functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", [name for name in LAYERS if (ROOT / name).is_dir()])
def test_a_package_imports_only_those_before_it(package):
    for path, source in SOURCES.items():
        if path.parts[0] == package:
            allowed = LAYERS[: LAYERS.index(package) + 1] + FACES.get(path.name, [])
            used = {name.split(".")[1] for name in imports(source) if name.startswith("thalweg.")}
            assert used <= set(allowed), path


def test_every_package_has_its_place():
    assert {path.parts[0] for path in SOURCES if len(path.parts) > 1} == set(LAYERS[1:])


def test_no_modules_import_each_other_in_a_circle():
    modules = {".".join(["thalweg", *path.with_suffix("").parts]): source for path, source in SOURCES.items()}
    needs = {}
    for module, source in modules.items():
        statements = [node for node in ast.parse(source).body if isinstance(node, (ast.Import, ast.ImportFrom))]
        names = imports("\n".join(map(ast.unparse, statements)))
        needs[module] = {part for name in names for part in (name, name.rpartition(".")[0]) if part in modules}
    order = list(TopologicalSorter(needs).static_order())
    assert order.index("thalweg.engine.gate") < order.index("thalweg.fitting.fit")


def test_no_peer_is_imported():
    peers = ("scipy.optimize", "lmfit", "iminuit", "jax", "optimistix", "sympy")
    found = {name for source in SOURCES.values() for name in imports(source) if name.startswith(peers)}
    assert found == {"scipy.optimize.OptimizeResult", "scipy.optimize.OptimizeWarning"}  # SciPy's calls give these


def test_nothing_runs_text_or_loads_pickles():
    called = {
        ast.unparse(node.func)
        for source in SOURCES.values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call)
    }
    assert "isinstance" in called
    assert called.isdisjoint({"eval", "exec", "compile", "sympify", "pickle.load", "pickle.loads"})


def test_heavy_libraries_load_only_when_needed():
    output = run_python("""
        import sys, thalweg
        print([name for name in ("numba", "pandas", "matplotlib", "scipy") if name in sys.modules])
        str(thalweg.fit("a*exp(-k*x)", [0, 1, 2, 3], [8, 4, 2, 1]))
        print([name for name in ("pandas", "matplotlib", "typer", "sklearn", "joblib") if name in sys.modules])
    """)
    assert output.splitlines() == ["[]", "[]"]


def test_a_small_plain_file_is_read_without_pandas(tmp_path):
    (path := tmp_path / "plain.csv").write_text("t,n\n0,1\n1,3\n2,5\n")
    output = run_python(f"""
        import sys, thalweg
        print(round(thalweg.fit("n ~ a*t + b", data={str(path)!r}).params["a"], 9), "pandas" in sys.modules)
    """)
    assert output == "2.0 False"


def test_the_command_loads_only_what_it_needs(tmp_path):
    (path := tmp_path / "plain.csv").write_text("x,y\n0,1\n1,3\n2,5.5\n3,7\n")
    output = run_python(f"""
        import contextlib, io, sys
        from thalweg.cli import main
        for sys.argv[1:] in (["--help"], ["fit", {str(path)!r}, "a*x + b"]):
            with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
                main()
            print([name for name in ("numba", "pandas", "matplotlib") if name in sys.modules])
    """)
    assert output.splitlines() == ["[]", "['numba']"]


def test_the_public_names_exist_and_no_others():
    assert [getattr(tw, name).__name__.split(".")[-1] for name in dir(tw)] == sorted(tw.__all__)
    assert not hasattr(tw, "no_such_name")
    assert (ROOT / "py.typed").is_file()


@pytest.mark.parametrize("path", [path for path in SOURCES if ">>>" in SOURCES[path]], ids=str)
def test_docstring_examples_run(path):
    module = import_module(".".join(["thalweg", *path.with_suffix("").parts]).removesuffix(".__init__"))
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
