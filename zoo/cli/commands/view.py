"""`zoo view`."""

import os
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoo.cli import options
from zoo.cli.recipe_flags import (
    SLIDE_MPP_FLAG,
)
from zoo.cli.setting_flags import with_flags
from zoo.core.progress import log


@with_flags(SLIDE_MPP_FLAG)
def view(
    folders: Annotated[
        list[Path], Argument(help="A results folder or a run. Several can be seen side by side.")
    ],
    slides: Annotated[
        Path | None,
        Option(
            "--slides", "--images", help="A folder of the slides or images, or a table of slides."
        ),
    ] = None,
    annotations: options.Annotations = None,
    slide_mpp: float | None = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="Default: 8765, or another if that is taken.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page, if this machine has a screen.")] = True,
) -> None:
    """See the answers on the slides in a browser, and review them."""
    from zoo.viewer.cohort import Cohort
    from zoo.viewer.server import HOST, serve

    def announce(address: str, port: int) -> None:
        print(address, flush=True)
        log.info("Open that address. Ctrl-C stops the viewer. From another machine, first run:")
        log.info("  ssh -N -L %d:%s:%d THIS_MACHINE", port, HOST, port)
        # With no screen, Python would start a text browser in this terminal.
        if browser and (
            sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        ):
            webbrowser.open(address)

    with suppress(KeyboardInterrupt):
        serve(Cohort(folders, slides, annotations, slide_mpp), port, announce)
