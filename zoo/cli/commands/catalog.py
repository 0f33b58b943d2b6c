"""`zoo list`, `zoo info` and `zoo pull`."""

import inspect
import json
from collections import Counter
from typing import Annotated, Any

from typer import Argument, Option

import zoo
from zoo.cli.options import AsJson
from zoo.cli.output import print_json, print_table, stdout
from zoo.core.errors import ZooError, suggest
from zoo.core.files import read_text
from zoo.core.settings.recipes import packaged_recipes, packaged_suites, read_yaml
from zoo.registry.build import is_zoo_folder
from zoo.registry.models import ModelEntry, list_models, outside_entry
from zoo.registry.options import declared_options
from zoo.registry.plugins import find_plugin, list_plugins
from zoo.store.locate import find_model, is_model


def list_everything(
    input: Annotated[
        str | None,
        Option(metavar="KIND", help="Only the models that take this, such as slide or radiograph."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the named models, the plugins, and the packaged recipes and suites."""
    entries = list_models()
    owners = Counter(name for name, _ in {(entry.name, entry.distribution) for entry in entries})
    chosen = list_models(input) if input else entries
    models = [_listed(entry, is_shared=owners[entry.name] > 1) for entry in chosen]
    keys = ("name", "kind", "distribution", "version")
    plugins = [{key: getattr(entry, key) for key in keys} for entry in list_plugins()]
    if as_json:
        packaged = {"recipes": list(packaged_recipes()), "suites": list(packaged_suites())}
        others = {} if input else {"plugins": plugins, **packaged}
        print_json({"models": models, **others})
        return
    print_table(["Model", "Tag", "Run here", "About"], map(_row, models))
    if input:
        return
    print()
    print_table(["Plugin", "Kind", "Package", "Version"], (entry.values() for entry in plugins))
    print()
    print_table(["Recipe"], ([name] for name in packaged_recipes()))
    print()
    print_table(["Suite"], ([name] for name in packaged_suites()))


def _listed(entry: ModelEntry, is_shared: bool) -> dict[str, Any]:
    is_gated = entry.outside and entry.outside.gated
    return {
        "name": f"{entry.distribution}/{entry.name}" if is_shared else entry.name,
        "tag": entry.tag,
        "default": entry.is_default,
        "inputs": list(entry.inputs),
        "trained_on": entry.trained_on,
        "has_run": entry.has_run,
        "license": entry.license,
        "summary": f"{entry.summary} It is gated." if is_gated else entry.summary,
    }


def _row(model: dict[str, Any]) -> list[str]:
    """The long facts share a cell. In columns, a narrow terminal would break the models' names."""
    tag = f"{model['tag']} (default)" if model["default"] else model["tag"]
    facts = {
        "Input": ", ".join(model["inputs"]),
        "Trained on": model["trained_on"],
        "Licence": model["license"],
    }
    about = " ".join(f"{title}: {fact}." for title, fact in facts.items() if fact)
    return [model["name"], tag, "yes" if model["has_run"] else "no", f"{model['summary']}\n{about}"]


def info(
    name: Annotated[str, Argument(help="A model's name or folder, a plugin, or a recipe.")],
    as_json: AsJson = False,
    kind: Annotated[str | None, Option(help="If plugins of two kinds have that name.")] = None,
) -> None:
    """Show a model's card, a plugin's options or a packaged recipe."""
    plugins, recipes = list_plugins(kind), packaged_recipes()
    if any(name in (entry.name, entry.full_name) for entry in plugins):
        _show_plugin(name, kind, as_json)
        if name in recipes and not as_json:
            print(f"\nThe recipe of the same name:\n\n{read_text(recipes[name])}", end="")
    elif name in recipes and as_json:
        print_json(read_yaml(recipes[name]))
    elif name in recipes:
        print(read_text(recipes[name]), end="")
    elif entry := outside_entry(name):
        _show_outside(entry, as_json)
    elif is_model(name):
        _show_model(name, as_json)
    else:
        known = [*(model.name for model in list_models()), *(one.name for one in plugins), *recipes]
        raise ZooError(f"'{name}' is not a model, a plugin or a recipe. {suggest(name, known)}")


def pull(
    names: Annotated[list[str], Argument(help="Models, recipes, or encoders such as timm:NAME.")],
) -> None:
    """Fetch weights into the Hugging Face cache, for a machine with no internet."""
    for name in names:
        zoo.pull(name)
        print(f"{name} now works offline, with HF_HUB_OFFLINE=1.")


def _show_outside(entry: ModelEntry, as_json: bool) -> None:
    """All of this is in the registry, so a gated model can be read about before asking for it."""
    assert entry.outside
    keys = ("name", "tag", "summary", "source", "license", "inputs", "trained_on")
    about = {key: getattr(entry, key) for key in keys}
    if as_json:
        print_json(about | entry.outside.model_dump())
        return
    print(f"{entry.full_name}: {entry.summary}", *entry.outside.cautions)
    facts = {"Source": entry.source, "Trained on": entry.trained_on, "Licence": entry.license}
    print("", *(f"{title}: {fact}" for title, fact in facts.items() if fact), sep="\n")
    print(f"\n{entry.outside.citation}")


def _show_model(name: str, as_json: bool) -> None:
    from rich.markdown import Markdown

    from zoo.contracts.weights.pretrained import read_license
    from zoo.registry.outside import library_of
    from zoo.store.card import card_body, with_name
    from zoo.store.folder import CARD, read_config

    folder = find_model(name, card_only=True)
    library = library_of(folder)
    if not (library or is_zoo_folder(folder)):  # a layout may make a model of it
        folder = zoo.load(name, device="cpu").folder or folder
    config = {"library": library, "license": read_license(str(folder))} if library else None
    config = config or read_config(folder)
    if as_json:
        print_json(config)
    elif library and not (folder / CARD).is_file():
        print(f"{name} is a checkpoint for {library}. It has no card.")
    else:
        stdout().print(Markdown(with_name(card_body(read_text(folder / CARD)), name)))


def _show_plugin(name: str, kind: str | None, as_json: bool) -> None:
    entry = find_plugin(name, kind)
    plugin = entry.load()
    options = {
        key: "(required)" if option.default is option.empty else option.default
        for key, option in declared_options(plugin).items()
    }
    description, train = inspect.getdoc(plugin), dict(getattr(plugin, "train_defaults", {}))
    search = dict(getattr(plugin, "search_space", {}))
    if as_json:
        about: dict = {"name": entry.name, "kind": entry.kind, "distribution": entry.distribution}
        about |= {"description": description, "options": options}
        print_json(about | {"train_defaults": train, "search_space": search})
        return
    print(f"{entry.name}: {entry.kind} from {entry.distribution} {entry.version}")
    print(f"\n{description}\n")
    print_table(["Option", "Default"], ((key, str(value)) for key, value in options.items()))
    if train:
        print()
        print_table(["Training", "Default"], ((f"train.{key}", train[key]) for key in train))
    if search:
        print()
        print_table(["Searched", "Over"], ((key, json.dumps(search[key])) for key in search))
    if plugin.citation:
        print(f"\n{plugin.citation}")
    for other in list_plugins():
        if other.name == entry.name and other.kind != entry.kind:
            print(f"\nFor the {other.kind} of this name, give --kind {other.kind}.")
