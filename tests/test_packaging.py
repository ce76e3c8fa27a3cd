import ast
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {"nesy": "nesy", "kb": "nesy_kb", "models/flpn": "flpn"}


def test_a_wheel_built_from_the_sdist_holds_the_packages_whole_and_nothing_else(tmp_path):
    for folder in ("nesy", "kb", "models", "experiments", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    sources = {
        f"{package}/{path.relative_to(tmp_path / folder).as_posix()}"
        for folder, package in INSTALLED_AS.items()
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=tmp_path, check=True)

    (path,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(path) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources
        (scripts,) = (wheel.read(name).decode() for name in wheel.namelist() if "entry_points" in name)
    assert {"nesy/py.typed", "flpn/py.typed", "nesy_kb/awa2.kb"} <= sources
    assert "nesy = " in scripts
    assert "flpn = " in scripts


def test_flpn_imports_only_what_the_docs_describe():
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "models").rglob("*.py"))
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = {alias.name for node in imports if node.module.split(".")[0] == "nesy" for alias in node.names}
    assert names
    assert [name for name in names if not re.search(rf"[`.]{name}[`(.]", docs)] == []
