"""`zoo plugin new`, `zoo plugin check` and `zoo doctor`."""

import shlex
from dataclasses import asdict, astuple
from typing import Annotated

from typer import Argument, Exit, Option

from zoo.cli.options import AsJson, Out
from zoo.cli.output import print_json, print_table
from zoo.core.settings.recipes import parse_assignments
from zoo.registry.plugins import KINDS


def new(
    name: Annotated[str, Argument(help="What users will call it, such as my-pool.")],
    kind: Annotated[str, Option(help=", ".join(KINDS))],
    out: Out,
) -> None:
    """Write a small package with a working plugin, and its tests."""
    from zoo.scaffold.package import write_package

    code, folder = write_package(name, kind, out), shlex.quote(str(out.resolve()))
    print(f"The {kind} is in {code}. Next:\n\n  pip install -e {folder}\n  zoo plugin check {name}")


def check(
    name: Annotated[str, Argument(help="An installed plugin.")],
    kind: Annotated[str | None, Option(help="If plugins of two kinds have that name.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="One of the plugin's options.")
    ] = None,
    pretend_gpu: Annotated[
        bool, Option("--pretend-gpu", help="Also run it on a pretend CUDA device. Needs no GPU.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check that a plugin keeps the contract of its kind."""
    from zoo.testing import run_checks

    options = parse_assignments(option)
    faults = run_checks(name, kind=kind, options=options, pretend_gpu=pretend_gpu)
    if as_json:
        print_json(faults)
    else:
        print_table(
            ["Check", "Result"], ((name, fault or "passed") for name, fault in faults.items())
        )
    if any(faults.values()):
        raise Exit(1)


def doctor(
    device: Annotated[
        str | None,
        Option(help="Such as cuda. Also train each family there, and compare it with the CPU."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show versions, the device, OpenSlide, the Hub login, and whether each plugin imports."""
    from zoo.doctor import examine

    findings = examine(device)
    faulty = [finding.part for finding in findings if finding.error]
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        print_table(["Part", "Found", "Fault"], map(astuple, findings))
        print(f"Faults were found in: {', '.join(faulty)}." if faulty else "No fault was found.")
    if faulty:
        raise Exit(1)
