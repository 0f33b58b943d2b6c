"""Named models, from the `registry.yaml` of each package in the `zoo.models` entry-point group."""

from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

from zoo.core.errors import ZooError, suggest
from zoo.core.files import PathLike, sha256
from zoo.core.progress import log
from zoo.core.recipes import read_yaml
from zoo.core.schema import Schema, check_format_version


class _Tag(Schema):
    source: str  # a model folder, relative to the package
    license: str
    summary: str
    sha256: dict[str, str]  # by file name


class _Name(Schema):
    default: str
    tags: dict[str, _Tag]


class _Registry(Schema):
    format_version: int
    models: dict[str, _Name]


@dataclass(frozen=True)
class ModelEntry:
    name: str
    tag: str
    is_default: bool
    distribution: str
    summary: str
    license: str
    folder: Path
    sha256: dict[str, str]

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.tag}"

    @property
    def aliases(self) -> list[str]:
        names = [self.name, self.full_name] if self.is_default else [self.full_name]
        return names + [f"{self.distribution}/{name}" for name in names]

    def verify(self) -> None:
        for name, expected in self.sha256.items():
            file = self.folder / name
            if not file.is_file() or sha256(file) != expected:
                raise ZooError(f"{file} is missing or damaged. Reinstall {self.distribution}.")


def list_models() -> list[ModelEntry]:
    """Every tag of every named model."""
    entries = []
    for point in metadata.entry_points(group="zoo.models"):
        try:
            entries += _read_registry(point)
        except ZooError as error:
            log.warning("The models of '%s' are left out. %s", point.value, error)
    return sorted(entries, key=lambda entry: entry.full_name)


def is_model(name: str) -> bool:
    return Path(name).is_dir() or any(name in entry.aliases for entry in list_models())


def find_model(name: PathLike) -> Path:
    """The folder of `NAME[.tag]`, of a model given by its path, or of a run's model."""
    entries = list_models()
    matches = [entry for entry in entries if name in entry.aliases]
    if len(matches) > 1:
        choices = " or ".join(f"'{entry.distribution}/{name}'" for entry in matches)
        raise ZooError(f"Several packages have a model '{name}'. Write {choices}.")
    if matches:
        matches[0].verify()
        return matches[0].folder
    folder = Path(name)
    if folder.is_dir():
        return folder / "model" if (folder / "model" / "config.json").is_file() else folder
    names = (alias for entry in entries for alias in entry.aliases if "/" not in alias)
    raise ZooError(f"'{name}' is neither a named model nor a folder. {suggest(str(name), names)}")


def _read_registry(point: metadata.EntryPoint) -> list[ModelEntry]:
    top, *inner = point.module.split(".")
    spec = util.find_spec(top)  # of the top package alone, which imports nothing
    if not (spec and spec.submodule_search_locations and point.dist):
        raise ZooError("It is not an installed package.")
    package = Path(next(iter(spec.submodule_search_locations)), *inner)
    file = package / "registry.yaml"
    values = read_yaml(file)
    if str(values.get("format_version")).isdigit():
        check_format_version({"format_version": int(values["format_version"])}, 1, file)
    return [
        ModelEntry(
            name=name,
            tag=tag,
            is_default=tag == model.default,
            distribution=point.dist.name,
            summary=weights.summary,
            license=weights.license,
            folder=package / weights.source,
            sha256=weights.sha256,
        )
        for name, model in _Registry.parse(values, file).models.items()
        for tag, weights in model.tags.items()
    ]
