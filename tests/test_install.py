"""Both kinds of install work outside the checkout, with only the dependencies that they declare."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.install
def test_an_installed_samewire_runs_the_demo_and_has_its_rules_and_addons(project):
    venv = project.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip = [venv / "bin/pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", project.folder, ROOT], check=True)
    (wheel,) = project.folder.glob("*.whl")
    project.env["PATH"] = f"{venv / 'bin'}{os.pathsep}{os.defpath}"

    for source in (wheel, f"git+{ROOT.as_uri()}"):  # they share the dependencies, which take the longest to install
        subprocess.run([*pip, "install", "--no-compile", source], check=True)
        demo = project.samewire("demo")
        assert demo.code == 0, demo.output
        assert project.samewire("check", project.write("rules.yaml", "include: [mcp]\n")).code == 0
        addon = Path(project.samewire("addons", "replay").stdout.strip())
        assert addon.is_relative_to(venv)
        assert (addon.parents[1] / "py.typed").is_file()
        assert "no capture" in project.run("mitmdump", "-n", "-s", addon).stderr
        subprocess.run([*pip, "uninstall", "--yes", "samewire"], check=True)
