"""The benchmark command runs, and judges. Nothing here depends on how long anything takes."""

import subprocess
import sys

import pytest

from benchmarks.__main__ import main
from benchmarks.speed import scoring
from benchmarks.speed.measuring import Figure


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("part", "row"),
    [
        ("reading", "512 px tiles: zoo, equal pixels"),
        ("extraction", "In float32, the lowest cosine"),
        ("aggregators", "`pt-mta`, forward and backward"),
        ("training", "`abmil`"),
        ("contrastive", "`medclip`, a batch of 100"),
        ("scoring", "Drawn vessels"),
    ],
)
def test_each_part_gives_its_rows(capsys, part, row, device):
    assert main([part, "--quick", "--device", device]) == 0
    [line] = [each for each in capsys.readouterr().out.splitlines() if row in each and "|" in each]
    assert "MISSED" not in line or part != "extraction"


def test_a_missed_target_is_marked_and_fails_the_command(monkeypatch, capsys):
    figures = [
        Figure.gain("rate", 100, 290, "/s", 3),
        Figure.gain("cost", 30, 10, "ms", 3),
        Figure.growth("growth", 1, 12.5, "s", 12),
    ]
    monkeypatch.setattr(scoring, "measure", lambda setup: figures)
    assert main(["scoring"]) == 1
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "| rate | 100 /s | 290 /s | 2.90x | ≥ 3x MISSED |",
        "| cost | 30 ms | 10 ms | 3.00x | ≥ 3x |",
        "| growth | 1 s | 12.5 s | 12.50x | ≤ 12x MISSED |",
    ]


@pytest.mark.parametrize("command", ["--help", "list"])
def test_the_quick_commands_import_nothing_heavy(command):
    call = [sys.executable, "-X", "importtime", "-m", "zoo", command]
    lines = subprocess.run(call, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported and not imported & {"numpy", "torch", "ray", "huggingface_hub"}
