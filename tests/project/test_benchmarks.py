"""The benchmark command runs, and judges. Nothing here depends on how long anything takes."""

import subprocess
import sys

import pytest

from benchmarks.__main__ import main
from benchmarks.speed import scoring
from benchmarks.speed.measuring import Figure, Setup


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("part", "case", "figures"),
    [
        ("reading", "512 px tiles: zoo, equal pixels", "2 /s | 8 /s | 4.00x | ≥ 3x"),  # 16 tiles
        ("extraction", "4 tiles in float32", "0.5 /s | 2 /s | 4.00x | ≥ 2x"),
        ("headline", "4 tiles", "8 s | 2 s | 4.00x | ≥ 3x"),
        ("aggregators", "`pt-mta`, forward and backward", " | 8,000 ms |  | "),
        ("training", "1,024, in memory", "8 s | 2 s | 0.25x | ≤ 1.1x"),
        ("contrastive", "`medclip`, a batch of 100", "8,000 ms | 2,000 ms | 4.00x | "),
        ("scoring", "Drawn vessels", "8,000 ms | 2,000 ms | 4.00x | ≥ 5x MISSED"),
    ],
)
@pytest.mark.slow
def test_each_part_gives_its_rows(capsys, monkeypatch, part, case, figures, device):
    real_seconds = Setup.seconds

    def seconds(setup, *arguments):
        """Run everything, but report 8 s for the first function timed and 2 s for the others."""
        measured = real_seconds(setup, *arguments)
        return [8.0] + [2.0] * (len(measured) - 1)

    monkeypatch.setattr(Setup, "seconds", seconds)
    assert main([part, "--quick", "--device", device]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    assert next(row for row in rows if case in row).endswith(f" | {figures} |")
    if part == "extraction":
        [cosine] = [row.split(" | ")[2] for row in rows if "In float32, the lowest cosine" in row]
        assert float(cosine) == pytest.approx(1, abs=1e-4)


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
