"""`zoo publish`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import zoo
from zoo.cli import options
from zoo.cli.output import print_json, print_table


def publish(
    model: options.Model,
    repo: Annotated[str, Argument(help="Where on the Hub: org/name.")],
    public: options.Public = False,
    license: Annotated[str | None, Option(help="The weights' terms, such as cc-by-4.0.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the card and the files, and send nothing.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Publish a model to the Hugging Face Hub, in one commit. Private unless --public."""
    result = zoo.publish(model, repo, public=public, license=license, dry_run=dry_run)
    if as_json:
        print_json(asdict(result))
    else:
        print_publication(result)


def print_publication(result: "zoo.Publication") -> None:
    who = "public" if result.public else "private"
    if result.commit is None:
        print(result.card)
    print_table(["File", "Bytes"], ((name, f"{size:,}") for name, size in result.files.items()))
    if result.commit is None:
        print(f"\nA dry run: nothing was sent. The repository would be {who}.")
    else:
        print(f'\nPublished, and {who}: zoo.load("{result.address}")')
    print(f"\nTo give it a name, put this in a registry.yaml:\n\n{result.registry_entry}", end="")
