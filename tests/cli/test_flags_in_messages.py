"""A message may tell the user to give only a flag that their command has.

Code that several commands share names a flag that all of them have, or writes the command too, as
in `zoo extract --tissue all`.
"""

import ast
import re
from pathlib import Path

import pytest

import zoo
from scripts.reference.command_line import commands
from zoo.families import key_of_flag
from zoo.runs.benchmark.flag_advice import with_keys

SOURCE = Path(zoo.__file__).parent
FLAGS = {
    name.removeprefix("zoo "): {
        "--help",
        *(flag for param in command.params for flag in (*param.opts, *param.secondary_opts)),
    }
    for name, command in commands()
}
FLAG, QUOTED = re.compile(r"(?<![\w-])--[a-z]+(?:-[a-z]+)*(?![\w-])"), re.compile(r"`([^`]*)`")

TRAINING = "train tune"
ANSWERING = "predict evaluate embed"
ENCODING = f"extract {TRAINING} {ANSWERING}"
LABELLED = f"{TRAINING} evaluate"
# For each shared folder or module: the commands that run it, and the flags that its messages name
# only after they were given, or only in a step that the commands which lack them never take.
SHARED = {
    "slides/reading": (f"{ENCODING} tiles", ""),
    "slides/tiling/plan.py": (f"{ENCODING} tiles", ""),
    "slides/tissue": (f"{ENCODING} tiles", ""),
    "slides/encoding/tile_encoder.py": (ENCODING, ""),
    # It gathers this flag with others, and quotes them as a `zoo extract` command.
    "slides/encoding/extract.py": (f"extract {TRAINING}", "--encoder-option"),
    "slides/tile_scores.py": ("predict evaluate search report view", ""),
    "cohort/patients": (f"{LABELLED} {ANSWERING} tiles calibrate", ""),
    "cohort/kinds.py": (f"{LABELLED} {ANSWERING} tiles report", ""),
    "cohort/labels.py": (f"{LABELLED} {ANSWERING} report", "--report-by"),
    "cohort/tables": (
        f"{LABELLED} {ANSWERING} report",
        "--where --target --time --event --fold-by --report-by",
    ),
    "cohort/splits/leaks.py": (f"{LABELLED} calibrate", ""),
    "cohort/splits/folds.py": (TRAINING, ""),
    "masks/reading/binary.py": (f"{LABELLED} score", ""),
    "masks/scoring/scorer.py": (f"{LABELLED} score", ""),
    "segmentation/files.py": (LABELLED, "--fold-by"),
    "imagetext/data": (f"{LABELLED} calibrate", ""),
    "mil/network": (f"{TRAINING} {ANSWERING}", "--covariates"),
    "mil/bundled_encoder.py": (f"{TRAINING} import", ""),
    "mil/training": (TRAINING, ""),
    "engine/loop.py": (LABELLED, ""),
    "cluster": (
        f"{TRAINING} extract score",
        "--device --cpus-per-worker --gpus-per-worker --shard",
    ),
    "cluster/shards.py": (f"extract {ANSWERING}", ""),
    "cluster/growth.py": (f"{TRAINING} extract score", ""),
    "contracts/weights/pretrained.py": (f"{ENCODING} pull", ""),
    "contracts/weights/local_weights.py": (f"{ANSWERING} publish pull", ""),
    "store/upload.py": (f"{TRAINING} publish", ""),
}


def messages(place):
    """The text of each string in these modules that is no docstring, with its file."""
    for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {
            part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values
        }
        for node in nodes:
            if node in skipped:
                continue
            if isinstance(node, ast.JoinedStr):
                yield path, "".join(_text_of(part) for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path, node.value


def _text_of(part):
    return part.value if isinstance(part, ast.Constant) else "X"


def bare_flags(text):
    """The flags in `text` that stand outside a quoted command."""
    return set(FLAG.findall(QUOTED.sub("", text)))


@pytest.mark.parametrize("place", SHARED)
def test_shared_code_names_only_flags_that_all_its_commands_have(place):
    users, exempt = (words.split() for words in SHARED[place])
    lacking = [
        f"{path.name}: zoo {command} lacks {flag}"
        for path, text in messages(SOURCE / place)
        for flag in bare_flags(text) - set(exempt)
        for command in users
        if flag not in FLAGS[command]
    ]
    assert lacking == []


def test_a_benchmark_has_a_key_for_each_flag_of_training():
    # A suite has no use for these, which say how a search is run and where a model is published.
    others = {"--minutes", "--trials", "--workers-per-trial", "--publish", "--public"}
    flags = (FLAGS["train"] | FLAGS["tune"]) - FLAGS["benchmark"] - others
    assert [flag for flag in flags if re.match("--(?!no-)", flag) and not key_of_flag(flag)] == []


@pytest.mark.parametrize(
    ("advice", "in_a_suite"),
    [
        ("Change it with --positive.", "Change it with `positive`."),
        ("By --groups: a. Add --groups none.", "By `groups`: a. Add `groups: none`."),
        ("Write --groups '(.*)_x' or --mpp 0.5.", "Write `groups: '(.*)_x'` or `tiling.mpp: 0.5`."),
        ("--reference-class is for masks", "`reference_classes` is for masks"),
        ("Add --set train.batch_size=32.", "Add `train.batch_size: 32`."),
        ("Use `zoo extract --mpp 1`, --workers 2, --set hashes=null, a/--mpp or b--mpp.", None),
    ],
)
def test_a_benchmark_advises_keys_for_flags(advice, in_a_suite):
    assert with_keys(advice, key_of_flag) == (in_a_suite or advice)


def test_every_flag_in_a_message_exists_and_belongs_to_the_command_that_is_quoted():
    known, wrong = set().union(*FLAGS.values()), []
    for path, text in messages(SOURCE):
        wrong += [(path.name, flag) for flag in bare_flags(text) - known]
        for quoted in QUOTED.findall(text):
            if named := [name for name in FLAGS if quoted.startswith(f"zoo {name} ")]:
                own = FLAGS[max(named, key=len)]
                wrong += [(path.name, flag) for flag in set(FLAG.findall(quoted)) - own]
    assert wrong == []


@pytest.mark.parametrize("command", ["train", "tune", "evaluate"])
def test_a_segmenters_references_are_read_with_the_flags_of_score(command):
    """`masks/reading/binary.py` puts these names together, so that the search above misses them."""
    assert {"--reference-class", "--reference-threshold"} <= FLAGS[command]
