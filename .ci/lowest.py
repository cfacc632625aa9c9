"""Print the lowest version of each package that a user may install, as requirements."""

import re
import tomllib
from pathlib import Path

FOR_CONTRIBUTORS = {"benchmarks", "docs", "lint", "test"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for group in [
    project["dependencies"],
    *(extras[name] for name in extras.keys() - FOR_CONTRIBUTORS),
]:
    for requirement in group:
        floor = re.match(r"(.+?)>=([\w.]+)", requirement)
        assert floor, f"{requirement} needs a lowest version."
        print(f"{floor[1]}=={floor[2]}")
