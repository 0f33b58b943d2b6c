"""From one bag's features to a prediction for each of its slides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from zoo.core.errors import ZooError, listing
from zoo.mil.answering.inputs import Features
from zoo.mil.answering.prediction import Prediction
from zoo.mil.config import SlideConfig
from zoo.mil.network.bag_network import BagNetwork
from zoo.mil.network.covariates import Clinical
from zoo.mil.network.pooling import by_slide, pool
from zoo.mil.slide_profile import is_unusable
from zoo.store.familiarity import Familiarity


@torch.inference_mode()
def answer_bag(
    config: SlideConfig,
    networks: Sequence[BagNetwork],
    familiarity: Familiarity | None,
    slides: Sequence[Features],
    cells: Clinical,
) -> list[Prediction]:
    """Each of `slides` gets the bag's answer, the scores of its own tiles and its own distance."""
    first, target, bags = networks[0], config.target, [slide.bag for slide in slides]
    names, bag = listing(slide.slide_id for slide in slides), pool(bags, cells)
    outputs = [replace(network(bag), extras={}) for network in networks]
    members = zip(networks, outputs, strict=True)
    estimate = np.mean([network.estimate(output, target) for network, output in members], axis=0)
    if not np.isfinite(estimate).all():
        raise ZooError(f"The model's output for {names} is not finite. Check its features.")
    # Other recipes' tile scores may mean something else, so only the first one's are shown.
    shown = outputs[: config.members * config.seeds]
    scores = np.mean([first.tile_scores(output, target).numpy() for output in shown], axis=0)
    answer, embedding = target.answer(estimate), torch.cat([out.embedding for out in outputs])
    column, results = answer.shown_output if scores.shape[1] > 1 else 0, []
    classes = target.output_names if scores.shape[1] == len(target.output_names) else ()
    checks = [familiarity.judge(one.features) if familiarity else (None, None) for one in bags]
    # The slides share one answer, so any one of them can make it untrustworthy.
    unfamiliar = any(is_unfamiliar for is_unfamiliar, _ in checks) if familiarity else None
    if any(is_unusable(slide.quality, config.training_slides) for slide in slides):
        unfamiliar = True
    for slide, own, (_, distance) in zip(slides, by_slide(scores, bags), checks, strict=True):
        result = Prediction(
            slide_id=slide.slide_id,
            label=answer.prediction,
            probabilities=dict(answer.probabilities),
            scores=np.ascontiguousarray(own[:, column]),
            coords=slide.bag.coords,
            tile_extent=slide.bag.tile_extent,
            in_microns=slide.bag.in_microns,
            embedding=embedding.cpu().numpy(),
            score_kind=first.score_kind,
            score_class=answer.shown_name,
            caveat=config.card.caveat,
            estimate=estimate,
            answer=replace(answer, unfamiliar=unfamiliar, distance=distance),
            unfamiliar=unfamiliar,
            distance=distance,
            quality=slide.quality,
            unknown_tiles=first.screen.count_unknown(slide.bag.features) if first.screen else 0,
            _geometry=slide.geometry,
            _config=config,
            class_scores=dict(zip(classes, own.T, strict=False)),
        )
        results.append(replace(result, _view=slide.view(result.tile_scores)))
    return results
