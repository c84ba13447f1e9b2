"""Runs the commands in the manual's `console` blocks, and puts their real output under them."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)$", re.MULTILINE)


def with_fresh_output(page: str) -> str:
    """A page's commands run in order, in a copy of sample_data/ that also holds a sample_data/."""
    with tempfile.TemporaryDirectory() as folder:
        for target in (folder, f"{folder}/sample_data"):
            shutil.copytree(ROOT / "sample_data", target, dirs_exist_ok=True)
        return BLOCK.sub(lambda block: "".join(shown(command, folder) for command in COMMAND.findall(block[0])), page)


def shown(command: str, folder: str) -> str:
    return f"$ {command}\n{in_shell(command, folder).stdout}"


def in_shell(command: str, folder: str | Path) -> subprocess.CompletedProcess[str]:
    environment = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(Path.home())}
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
