"""`zoo list`, `zoo info` and `zoo pull`."""

import inspect
import json
from collections import Counter
from typing import Annotated

from typer import Argument

import zoo
from zoo.cli.options import AsJson
from zoo.cli.output import print_json, print_table, stdout
from zoo.core.errors import ZooError, suggest
from zoo.core.files import read_text
from zoo.core.recipes import packaged_recipes, read_yaml
from zoo.registry.models import list_models
from zoo.registry.options import declared_options
from zoo.registry.plugins import find_plugin, list_plugins
from zoo.store.locate import find_model, is_model


def list_everything(as_json: AsJson = False) -> None:
    """List the named models, the plugins and the packaged recipes."""
    entries = list_models()
    owners = Counter(name for name, _ in {(x.name, x.distribution) for x in entries})
    models = [
        {
            "name": x.name if owners[x.name] == 1 else f"{x.distribution}/{x.name}",
            "tag": x.tag,
            "default": x.is_default,
            "license": x.license,
            "summary": x.summary,
        }
        for x in entries
    ]
    plugins = [
        {"name": x.name, "kind": x.kind, "distribution": x.distribution, "version": x.version}
        for x in list_plugins()
    ]
    if as_json:
        print_json({"models": models, "plugins": plugins, "recipes": list(packaged_recipes())})
        return
    tags = [f"{x['tag']} (default)" if x["default"] else x["tag"] for x in models]
    rows = (
        (x["name"], tag, x["license"], x["summary"]) for x, tag in zip(models, tags, strict=True)
    )
    print_table(["Model", "Tag", "Licence", "Summary"], rows)
    print()
    print_table(["Plugin", "Kind", "Package", "Version"], (each.values() for each in plugins))
    print()
    print_table(["Recipe"], ([name] for name in packaged_recipes()))


def info(
    name: Annotated[str, Argument(help="A model's name or folder, a plugin, or a recipe.")],
    as_json: AsJson = False,
) -> None:
    """Show a model's card, a plugin's options or a packaged recipe."""
    plugins, recipes = list_plugins(), packaged_recipes()
    if any(name in (entry.name, entry.full_name) for entry in plugins):
        _show_plugin(name, as_json)
        if name in recipes and not as_json:
            print(f"\nThe recipe of the same name:\n\n{read_text(recipes[name])}", end="")
    elif name in recipes and as_json:
        print_json(read_yaml(recipes[name]))
    elif name in recipes:
        print(read_text(recipes[name]), end="")
    elif is_model(name):
        _show_model(name, as_json)
    else:
        known = [*(x.name for x in list_models()), *(x.name for x in plugins), *recipes]
        raise ZooError(f"'{name}' is not a model, a plugin or a recipe. {suggest(name, known)}")


def pull(
    names: Annotated[list[str], Argument(help="Models, recipes, or encoders such as timm:NAME.")],
) -> None:
    """Fetch weights into the Hugging Face cache, for a machine with no internet."""
    for name in names:
        zoo.pull(name)
        print(f"{name} now works offline, with HF_HUB_OFFLINE=1.")


def _show_model(name: str, as_json: bool) -> None:
    from rich.markdown import Markdown

    from zoo.store.card import card_body
    from zoo.store.folder import CARD, read_config

    folder = find_model(name, card_only=True)
    config = read_config(folder)
    if as_json:
        print_json(config)
    else:
        stdout().print(Markdown(card_body(read_text(folder / CARD))))


def _show_plugin(name: str, as_json: bool) -> None:
    entry = find_plugin(name)
    plugin = entry.load()
    options = {
        key: "(required)" if option.default is option.empty else option.default
        for key, option in declared_options(plugin).items()
    }
    description, train = inspect.getdoc(plugin), dict(getattr(plugin, "train_defaults", {}))
    search = dict(getattr(plugin, "search_space", {}))
    if as_json:
        about = {"name": entry.name, "kind": entry.kind, "distribution": entry.distribution}
        print_json(
            about
            | {
                "description": description,
                "options": options,
                "train_defaults": train,
                "search_space": search,
            }
        )
        return
    print(
        f"{entry.name}: {entry.kind} from {entry.distribution} {entry.version}\n\n{description}\n"
    )
    print_table(["Option", "Default"], ((key, str(value)) for key, value in options.items()))
    if train:
        print()
        print_table(
            ["Training", "Default"], ((f"train.{key}", value) for key, value in train.items())
        )
    if search:
        print()
        print_table(["Searched", "Over"], ((key, json.dumps(x)) for key, x in search.items()))
    if plugin.citation:
        print(f"\n{plugin.citation}")
