"""How a slide model answers for files, and the heatmaps, GeoJSON and regions that it saves."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zoo.core.errors import ZooError, listing
from zoo.core.folders.fingerprints import file_fingerprint, file_stamp
from zoo.core.folders.view_record import QUALITY
from zoo.core.sharing import Shared
from zoo.inference.answerer import Answerer
from zoo.inference.cases import CaseAnswer, CaseOutcome, InputCase
from zoo.mil.answering.inputs import Features, TiledSlide, with_tissue
from zoo.mil.answering.prediction import Prediction
from zoo.mil.answering.regions import COLUMNS as REGION_COLUMNS
from zoo.mil.inference.file_bags import FileBag, unlabelled_bags, whereabouts
from zoo.mil.model import SlideModel
from zoo.mil.network.covariates import covariate_texts
from zoo.mil.network.pooling import BagKind
from zoo.mil.settings import CohortSettings
from zoo.mil.slide_profile import SlideProfile
from zoo.mil.zero_shot import ClassifiedSlides
from zoo.slides.annotations.marking import with_markings
from zoo.slides.match_slides import with_slides
from zoo.slides.origins import slide_origins
from zoo.slides.quality_table import COLUMNS as QUALITY_COLUMNS, check_quality_table
from zoo.slides.reading.companions import further_files
from zoo.slides.reading.resolution import check_mpp, known_mpp
from zoo.slides.reading.slide import Slide
from zoo.slides.records import SlideQuality, TissueRule
from zoo.slides.sources import HEATMAP_SUFFIX, INPUT_SUFFIXES, PREVIEW_SUFFIX, Source, find_sources
from zoo.slides.tile_scores import scores_file

_REGIONS = "regions.csv"
_ONLY_MAPPED = "Mapped, with no label."
_UNCHECKED = f"{_ONLY_MAPPED} The classifier has no check of its input, and scores any tissue."
_IN_MICRONS = "No GeoJSON: its coordinates are in microns. Give --slide-mpp."


class SlideAnswerer(Answerer):
    """A case is a slide or, for a model of patients, all of one patient's slides.

    Its `source` is a `FileBag`, and its answer's `result` has a `Prediction` for each slide. The
    options are those of `zoo.predict`.
    """

    is_slow = names_patients = True
    input_tables = (QUALITY,)
    per_case_options = ("slide_mpp",)
    model: SlideModel

    def __init__(
        self,
        model: SlideModel,
        *,
        slide_mpp: float | None = None,
        tissue: TissueRule | None = None,
        slides: Any = None,
        annotations: Any = None,
        annotation_classes: Sequence[str] | str | None = None,
        as_tissue: bool = False,
        assume_compatible: bool = False,
        labels: Any = None,
        slide_column: str | None = None,
        case_column: str | None = None,
        groups: Any = None,
    ) -> None:
        super().__init__(model)
        check_mpp(slide_mpp, "--slide-mpp")
        self._slide_mpp, self._tissue, self._slides = slide_mpp, tissue, slides
        self._annotations, self._annotation_classes = annotations, annotation_classes
        self._as_tissue = as_tissue
        self._assume_compatible = assume_compatible
        named = {"labels": labels, "slide_column": slide_column, "case_column": case_column}
        if groups is not None:
            named["groups"] = groups
        self._tables = CohortSettings.parse(named, "The labels")
        self._previews: Path | None = None  # the folder for pictures of the tiles that were kept
        self.members = model.config.members
        self._pool_by(model.config.bag)
        self._encoding = model  # the model whose encoder is used
        self.detail_tables: dict[str, Sequence[str]] = {QUALITY: QUALITY_COLUMNS}
        if model.networks[0].score_kind == "evidence":
            of_class = ["class"] if isinstance(model, ClassifiedSlides) else []
            self.detail_tables[_REGIONS] = [*REGION_COLUMNS, *of_class]

    def _pool_by(self, bag: BagKind) -> None:
        self._bag: BagKind = bag
        self.unit, self.key = bag, "case_id" if bag == "patient" else "slide_id"

    def cases(self, inputs: Any) -> list[InputCase]:
        found = find_sources(inputs, INPUT_SUFFIXES)
        sources = with_markings(found, self._annotations, self._annotation_classes, self._as_tissue)
        sources, covariates = with_slides(sources, self._slides), self.model.config.covariate_names
        return list(map(bag_case, unlabelled_bags(sources, self._tables, self._bag, covariates)))

    def other_inputs(self, case: InputCase) -> list[str]:
        """The case's covariates, and the annotations that choose its tiles."""
        markings = (source.marking for source in case.source.sources if source.marking)
        outlines = [file_fingerprint(file) for marking in markings for file in marking.files]
        return [*covariate_texts(self.model.config.covariate_names, case.cells), *outlines]

    def origins(self, case: InputCase) -> list[str]:
        return slide_origins(case.files)

    def circumstances(self, case: InputCase) -> list[str]:
        """Each slide's resolution and further files, and what the encoder's record leaves out."""
        found = [self.model.encoding_circumstances]
        for source in case.source.sources:
            beside = source.slide and (source.slide, file_stamp(source.slide.path))
            found.append(f"{source.mpp} {self._assumed_mpp(source)} {beside}")
            found += map(file_stamp, further_files(source.path))
        return found

    def _assumed_mpp(self, source: Source) -> float | None:
        """`--slide-mpp`, if it counts for `source`. So giving it for a retry repeats no other."""
        if self._slide_mpp is None or source.is_features:
            return self._slide_mpp
        with Slide(source.path) as slide:
            return None if source.mpp or known_mpp(slide, None) else self._slide_mpp

    def share_with(self, earlier: Sequence[Answerer]) -> None:
        models = (other.model for other in earlier if isinstance(other, SlideAnswerer))
        self._encoding = next(filter(self.model.encodes_like, models), self.model)

    def begin(self, cases: Sequence[InputCase], out: Path) -> None:
        for name in (name for case in cases for name in case.names):
            file = out / f"{name}.geojson"
            if file.exists() and not (out / f"{name}{HEATMAP_SUFFIX}").exists():
                raise ZooError(f"{file} is not a result, and would be replaced. Use another --out.")
        self.model.write_settings(out)
        check_quality_table(out)
        self._previews = out

    def load(self, cases: Sequence[InputCase]) -> None:
        """A missing encoder is then one error, and not one for each slide."""
        if not all(source.is_features for case in cases for source in case.source.sources):
            _ = self._encoding.encoder

    def read_shared(self, case: InputCase, shared: Shared) -> list[Features | TiledSlide]:
        def open_slide(source: Source) -> Features | TiledSlide:
            name = f"{source.slide_id}{PREVIEW_SUFFIX}"
            return self.model.open(
                source,
                slide_mpp=self._slide_mpp,
                tissue=self._tissue,
                assume_compatible=self._assume_compatible,
                preview=self._previews / name if self._previews else None,
                shared=shared,
                encoding=self._encoding,
            )

        case.source.described()  # which refuses a slide that lacks the row that the model needs
        return with_tissue(open_slide, case.source.sources)

    def answer(
        self, case: InputCase, data: Sequence[Features | TiledSlide], folds: Sequence[int]
    ) -> CaseAnswer:
        results = self.model.answer(data, case.cells, folds)
        first = results[0]
        columns = {"prediction": first.label, **first.details}
        if self._bag == "patient":
            columns["slides"] = "; ".join(result.slide_id for result in results)
        columns |= {f"area_mm2_{name}": area for name, area in first.areas.items()}
        columns["tiles"] = sum(len(result.scores) for result in results)
        distances = [result.distance for result in results if result.distance is not None]
        lacks_geojson = any(one.coords is not None and one.in_microns for one in results)
        notes = [
            f"{result.slide_id}: {result.quality_note}" if len(results) > 1 else result.quality_note
            for result in results
            if result.quality_note
        ]
        if lacks_geojson:
            notes.append(_IN_MICRONS)
        if first.is_only_mapped and not first.unfamiliar:
            notes.append(_UNCHECKED if first.unfamiliar is None else _ONLY_MAPPED)
        measured = {result.slide_id: result.quality for result in results if result.quality}
        worst = max(measured.values(), key=lambda quality: quality.unusable_share, default=None)
        return CaseAnswer.from_cells(
            columns,
            unfamiliar=first.unfamiliar,
            distance=max(distances, default=None),
            estimate=first.estimate,
            probabilities=first.probabilities,
            notes=notes,
            caution=worst.faults if worst else "",
            detail_rows={
                _REGIONS: [row for result in results for row in _region_rows(result)],
                QUALITY: [{"slide_id": name, **dict(one)} for name, one in measured.items()],
            },
            result=results,
        )

    def save(self, outcome: CaseOutcome, out: Path) -> Path | None:
        assert outcome.answer
        drawn: dict[str, Path] = {}
        for result in outcome.answer.result:
            if result.coords is not None:
                shown = result.withheld() if outcome.status == "unfamiliar" else result
                drawn[result.slide_id] = self._save_maps(shown, out)
        # An earlier answer's map must not stand beside an answer that has none.
        for name in set(outcome.case.names) - drawn.keys():
            for file in self.saved_files(name, out):
                file.unlink(missing_ok=True)
        return next(iter(drawn.values()), None)

    def _save_maps(self, result: Prediction, out: Path) -> Path:
        heatmap = out / f"{result.slide_id}{HEATMAP_SUFFIX}"
        result.tile_scores.save(out, result.slide_id)
        result.save_heatmap(heatmap)
        if not result.in_microns:
            result.save_geojson(out / f"{result.slide_id}.geojson")
        for name, file in self._class_maps(result.slide_id, out).items():
            if name in result.class_scores:
                result.save_heatmap(file, name)
        return heatmap

    def _class_maps(self, slide_id: str, out: Path) -> dict[str, Path]:
        """The file of each class's own heatmap, for a model that draws those."""
        files = {}
        if self.model.draws_each_class:
            for number, name in enumerate(self.model.config.target.output_names, 1):
                safe = name if re.fullmatch(r"[\w -]{1,60}", name) else f"class-{number}"
                files[name] = out / f"{slide_id}.{safe}{HEATMAP_SUFFIX}"
        return files

    def saved_files(self, name: str, out: Path) -> Iterable[Path]:
        heatmap = out / f"{name}{HEATMAP_SUFFIX}"
        # A GeoJSON with no heatmap beside it is the user's own.
        geojson = [out / f"{name}.geojson"] if heatmap.exists() else []
        return [heatmap, *geojson, scores_file(out, name), *self._class_maps(name, out).values()]

    def view(self, outcomes: Sequence[CaseOutcome], out: Path) -> dict[str, Any]:
        places = whereabouts([outcome.case.source for outcome in outcomes], self._bag)
        places |= {"positive": getattr(self.model.config.target, "positive", None)}
        return places | {"annotations": self._annotations, "slide_mpp": self._slide_mpp}

    def shown(self, row: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
        return super().shown(row, [name for name in columns if name != "slides"])

    def compare(self, outcomes: Sequence[CaseOutcome]) -> list[str]:
        answers = (outcome.answer for outcome in outcomes if outcome.answer)
        rows = [dict(row) for answer in answers for row in answer.detail_rows.get(QUALITY, ())]
        if not (measured := {row.pop("slide_id"): SlideQuality(**row) for row in rows}):
            return []
        batch = SlideProfile.of(list(measured.values()))
        sentences = [batch.describe(self.model.config.training_slides)]
        worst_first = sorted(measured, key=lambda name: -measured[name].unusable_share)
        if faulty := [f"{n} ({measured[n].faults})" for n in worst_first if measured[n].faults]:
            sentences.append(
                f"With tissue that the model cannot see well ({len(faulty):,}): {listing(faulty)}. "
                f"{QUALITY} has every slide's figures."
            )
        return sentences

    def describe(self) -> str:
        return self.model.describe_answers()


def bag_case(bag: FileBag) -> InputCase:
    """The case that is made of the files of `bag`."""
    return InputCase(
        bag.name,
        [source.path for source in bag.sources],
        patient=bag.label.case_id if bag.label else None,
        names=[source.slide_id for source in bag.sources],
        cells=bag.label.cells if bag.label else {},
        source=bag,
    )


def _region_rows(result: Prediction) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for name, regions in result.class_regions.items():
        of_class = {"class": name} if result.outlined else {}
        for region in regions:
            number = len(rows) + 1
            rows.append({"slide_id": result.slide_id, "region": number, **region.row(), **of_class})
    return rows
