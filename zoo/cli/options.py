"""Flags that several commands share, and that are no field of any settings."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from zoo.cli.recipe_flags import FOR_IMAGE_TEXT
from zoo.slides.records import Precision

Model = Annotated[
    str, Argument(help="A name from `zoo list`, a model's or run's folder, or hf://org/name.")
]
Inputs = Annotated[
    list[Path], Argument(help="Slides, feature files or images; or folders or tables of slides.")
]
Out = Annotated[Path, Option(help="The folder to write to.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Public = Annotated[bool, Option("--public", help="Let anyone see the published model.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any key of the recipe, such as train.epochs=20."),
]
Fold = Annotated[
    str | None,
    Option(
        metavar="N|held-out|all",
        help="Which members of a cross-validation answer. Default: those that held the patient "
        "out, and all for a new patient. With all, ids that the run also has are other people's.",
    ),
]
Shard = Annotated[
    str | None, Option(metavar="I/N", help="Take every Nth input, as one job of an array.")
]

EncoderPrecision = Annotated[
    Precision,
    Option(
        help="Of the tile encoder. auto is what its authors use on a GPU, and float32 on a CPU. "
        "int8 is faster on a CPU, and gives other features."
    ),
]
EncoderWeights = Annotated[
    Path | None, Option(help="A folder with a copy of the model's encoder, for use offline.")
]
EncoderOptions = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Such as resize=224 or pooling=mean.")
]
AssumeCompatible = Annotated[
    bool, Option("--assume-compatible", help="Accept feature files that have no record.")
]
SlidesBeside = Annotated[
    Path | None, Option(help="A folder or table of the slides that the features came from.")
]

ANNOTATIONS_HELP = "A folder of outlines, such as GeoJSON or XML, or of masks, named as the slides."
Annotations = Annotated[Path | None, Option(help=ANNOTATIONS_HELP)]
AnnotationClasses = Annotated[
    str | None, Option(metavar="A,B", help="Use only the annotations of these classes.")
]
AsTissue = Annotated[
    bool, Option("--as-tissue", help="Take the annotated regions for the tissue mask.")
]


def for_images(help: str, *names: str, **details: Any) -> Any:
    """An option that the help shows in the group for image-text models."""
    return Option(*names, help=help, rich_help_panel=FOR_IMAGE_TEXT, **details)


TopK = Annotated[
    int | None,
    for_images("For slides: the tiles that a class averages. Default: 10. Also for classifiers."),
]
PromptedMpp = Annotated[
    float | None,
    for_images("For slides: microns a tile's pixel. Default: 0.5, or a classifier's own."),
]
PromptedTileSize = Annotated[int | None, for_images("For slides. Default: the model's input size.")]
