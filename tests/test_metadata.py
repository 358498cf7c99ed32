import tomllib
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]


def test_the_metadata_and_the_readme_name_the_same_python_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = list(SpecifierSet(project["requires-python"]).filter(f"3.{n}" for n in range(30)))
    assert f"CPython {allowed[0]} to {allowed[-1]}" in (ROOT / "README.md").read_text()
    versions = [each.rpartition(" ")[2] for each in project["classifiers"] if " :: 3." in each]
    assert versions == allowed
