"""A run's folder belongs to one recipe, and to one process at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout

from zoo.cohort.splits.leaks import check_split_rows
from zoo.core.errors import ZooError, fault_list
from zoo.core.files import make_folder, read_text, write_json, write_text
from zoo.core.folders.claims import locked
from zoo.core.folders.output import own_output
from zoo.core.settings.recipes import Values, as_read_back, write_yaml
from zoo.core.settings.schema import differences, flatten
from zoo.core.tables.table import write_table
from zoo.migrations.recipes import read_recipe
from zoo.migrations.runs import PATIENT_KEYS, is_of_first_format, with_searches_of
from zoo.runs.experiment import Experiment
from zoo.runs.recipe import Recipe
from zoo.runs.results import RESULT_FILES
from zoo.runs.training.changes import DIGESTS, describe_changes
from zoo.runs.training.input_record import record_inputs
from zoo.runs.training.lineage import record_parent
from zoo.runs.training.plugin_code import Code, check_code, record_code
from zoo.store.folder import DATA_NOTE

RUN_FILES = (*RESULT_FILES, "recipe.yaml", "splits.csv", "best.yaml", "trials.csv")
_MAY_CHANGE = ("tune.trials", "tune.minutes", "from_scratch")  # none bears on what is trained


@contextmanager
def open_run(
    out: Path,
    schema: type[Recipe],
    recipe: Values,
    code: Code,
    read: Callable[[], Experiment],
    more_files: Sequence[str] = (),
) -> Iterator[Experiment]:
    """Hold `out` for the resolved `recipe`, and record the run once `read` has checked its data.

    A folder that holds a run of another recipe, other data or other `code`, is refused. The run
    writes the `RUN_FILES` and any `more_files`.
    """
    make_folder(out)
    is_run = (out / DATA_NOTE).exists()
    with ExitStack() as held:
        held.enter_context(hold_run(out))
        check_recipe(out, schema, recipe)
        check_code(out, code)
        # A run may read its own splits.csv, which it writes again unchanged.
        may_be_read = ["recipe.yaml", "splits.csv"] if is_run else ["recipe.yaml"]
        writes = [name for name in (*RUN_FILES, *more_files) if name not in may_be_read]
        held.enter_context(own_output(out, "train", writes, recipe, is_kept=is_run))
        experiment, note = read(), out / DATA_NOTE
        if not recipe.get("allow_leaks"):  # an outside family may draw its split in its own way
            check_split_rows(experiment.splits.rows)
        if note.exists() and read_text(note) != experiment.fingerprint:
            raise ZooError(_other_data(out, experiment, recipe))
        if parent := recipe.get("start_from"):
            record_parent(out, parent)
        mark_as_run(out, recipe, experiment, code)
        write_json(out / DIGESTS, experiment.digests)
        record_inputs(out, experiment.input_record)
        write_table(out / "splits.csv", *experiment.splits)
        yield experiment


def mark_as_run(out: Path, recipe: Values, experiment: Experiment, code: Code) -> None:
    """Record the resolved `recipe`, the data and the `code` with which `out` may be resumed."""
    write_yaml(out / "recipe.yaml", recipe)
    write_text(out / DATA_NOTE, experiment.fingerprint)
    record_code(out, code)


@contextmanager
def hold_run(out: Path) -> Iterator[None]:
    """Keep any other run from writing to `out` inside the block."""
    with ExitStack() as held:
        try:
            held.enter_context(locked(out / ".lock", wait=False))
        except Timeout:
            raise ZooError(
                f"Another run is writing to {out}. Wait, or use another --out."
            ) from None
        yield


def check_recipe(out: Path, schema: type[Recipe], recipe: Values) -> None:
    """Refuse a folder that holds another recipe's run, or a model that no run here made."""
    path = out / "recipe.yaml"
    if not path.exists():
        if (out / "model").exists() or (out / "checkpoints").exists():
            raise ZooError(f"{out} holds a model or checkpoints, but no run. Use another --out.")
        return
    stored, wanted = _binding(schema, read_recipe(path)), _binding(schema, recipe)
    if is_of_first_format(out):
        stored |= {key: wanted[key] for key in PATIENT_KEYS if key in wanted}
        stored = with_searches_of(wanted, stored)
    if changes := differences(stored, wanted, ("there", "now")):
        remedy = "Use another --out, or the same recipe to resume it."
        if "  report_by:" in changes:
            remedy += " For other subgroups, use `zoo report`."
        raise ZooError(f"{out} holds a run with another recipe:\n{changes}\n{remedy}")


def _other_data(out: Path, experiment: Experiment, recipe: Values) -> str:
    """Why the run in `out` cannot go on with the `experiment`'s data, and what to do."""
    changes = describe_changes(out, experiment)
    if is_of_first_format(out):
        heading = f"An earlier release began the run in {out}, with another split or other labels:"
        return (
            f"{fault_list(heading, changes)}\n"
            "Unless its data have changed, that came from a fault which has since been fixed, so "
            "the run does not resume. It keeps all that it has. Train again in another --out."
        )
    heading = f"The data or labels have changed since the run in {out} began:"
    remedy = "Use another --out."
    if "splits" in recipe:
        remedy += f" To keep each patient's fold there, add --splits {out / 'splits.csv'}."
    return f"{fault_list(heading, changes)}\n{remedy}"


def _binding(schema: type[Recipe], recipe: Values) -> Values:
    """By dotted key, the values that must stay the same for as long as a run goes on.

    A search may get another budget. A comparison may get other methods, each of which is held to
    the recipe in its own folder.
    """
    values = schema.lasting(as_read_back(recipe, "The recipe"))
    for key in schema.compared_keys():
        if isinstance(values.get(key), list) and "tune" not in values:
            values[key] = "several"
    return {key: value for key, value in flatten(values).items() if key not in _MAY_CHANGE}
