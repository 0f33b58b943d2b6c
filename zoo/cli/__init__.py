"""The `zoo` command: arguments in, tables and progress out.

Commands import the library inside their bodies, so that `--help` and `list` answer at once.
"""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from pydantic import ValidationError

from zoo.cli.commands import (
    catalog,
    importing,
    label,
    plugins,
    predict,
    prompting,
    publish,
    score,
    slides,
    study,
    training,
    view,
)
from zoo.cli.output import messages_on_stderr
from zoo.cli.parsing import Commands
from zoo.core.errors import ZooError, first_line
from zoo.core.progress import console

_OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    cls=Commands,
    help="A model zoo for medical imaging.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
app.command("list")(catalog.list_everything)
app.command()(catalog.info)
app.command()(catalog.pull)
app.command()(predict.predict)
app.command()(slides.extract)
app.command()(slides.tiles)
app.command()(training.train)
app.command()(training.tune)
app.command()(training.benchmark)
app.command()(training.evaluate)
app.command()(study.report)
app.command()(view.view)
app.command()(study.embed)
app.command()(prompting.search)
app.command()(prompting.calibrate)
app.command()(score.score)
app.command()(score.measure)
app.command()(label.label)
app.command("import")(importing.import_checkpoint)
app.command()(publish.publish)
app.command()(plugins.doctor)
app.command()(training.demo)
plugin = typer.Typer(cls=Commands, help="Write and check your own methods.", no_args_is_help=True)
plugin.command()(plugins.new)
plugin.command()(plugins.check)
app.add_typer(plugin, name="plugin")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        import zoo

        print(f"medzoo {zoo.__version__}")
        raise typer.Exit


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Spare the seconds in which Python would search torch's and other modules for garbage.

    By default it does so again and again while they are imported, and several times as it exits.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot encode must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _seldom_collecting(), messages_on_stderr():
            app(arguments, prog_name="zoo")
    except ZooError as error:
        console.print(f"Error: {error}", style="red", soft_wrap=True)
        sys.exit(2)
    except ValidationError as error:  # a record was built from a value that it cannot hold
        console.print(f"Error: {first_line(error)}.", style="red", soft_wrap=True)
        sys.exit(2)
    except MemoryError as error:
        console.print(f"Error: The input needs more memory than is free. {error}", style="red")
        sys.exit(2)
