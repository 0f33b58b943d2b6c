"""Following a page's commands without starting Python anew for each."""

import os
import shlex
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

import typer.main

from zoo.cli import app

# Build with this environment's hatchling, so that pip needs no index.
PIP = {"PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def run_commands(script, cli, site):
    """Run each line and give what was printed. pip installs into `site`."""
    lines = script.replace("\\\n", " ").splitlines()
    return "\n".join(_run_line(line, cli, site) for line in lines)


def _run_line(line, cli, site):
    program, *arguments = shlex.split(line)
    if program == "pip":
        settings = os.environ | PIP | {"PIP_TARGET": str(site)}
        subprocess.run([sys.executable, "-m", "pip", *arguments], env=settings, check=True)
        invalidate_caches()
        return ""
    assert program == "zoo", line
    if arguments[0] == "view":  # it runs until it is stopped; test_viewer_page.py drives it
        view = typer.main.get_command(app).commands["view"]
        folders = view.make_context("view", arguments[1:]).params["folders"]
        assert all(Path(folder).is_dir() for folder in folders), line
        return ""
    result = cli(*arguments)
    assert result.status == 0, (line, result.err)
    return result.out
