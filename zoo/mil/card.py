"""A slide model's README."""

from zoo.mil.config import ModelConfig
from zoo.store.card import render_card


def model_card(config: ModelConfig, model_name: str) -> str:
    aggregator, target, preprocessing = config.aggregator, config.target, config.preprocessing
    options = ", ".join(f"{name}={value}" for name, value in aggregator.options.items())
    facts = {"Input": f"Features only, {config.in_dim} a tile: their encoder is not recorded"}
    if preprocessing:
        tiling, encoder = preprocessing.tiling, preprocessing.encoder
        resize = f"resized to {encoder.resize} px" if encoder.resize else "not resized"
        resize += f", centre {encoder.crop} px" if encoder.crop else ""
        facts = {
            "Input": "A slide, or features made as below",
            "Tiles": f"{tiling.tile_size} px at {tiling.mpp:g} µm a pixel, {resize}",
            "Encoder": f"{preprocessing.encoder_name}, {encoder.dim} features, "
            f"pooling: {encoder.pooling}, weights {(encoder.weights_sha256 or 'unchecked')[:12]}",
            "Encoder's licence": f"{encoder.license}. Its terms may extend to this model",
        }
        if preprocessing.declared:
            facts["Declared"] = (
                "The tiles and the encoder were declared by the model's maker, not recorded. "
                "Nothing has checked that they give the features that it was trained on"
            )
    facts["Aggregator"] = f"{aggregator.name} from {aggregator.distribution} ({options})"
    if config.members > 1:
        facts["Members"] = f"{config.members}, whose probabilities and tile scores are averaged"
    facts["Classes"] = ", ".join(target.classes)
    if target.threshold is not None:
        facts["Threshold"] = f"{target.positive} from a probability of {target.threshold:.3g}"
    usage = [
        "import zoo\n",
        f'model = zoo.load("{model_name}")',
        'result = model.predict("slide.svs")'
        if preprocessing
        else "result = model.predict(features)",
        "print(result.label, result.probabilities)",
    ]
    return render_card(config.card, facts, "\n".join(usage))
