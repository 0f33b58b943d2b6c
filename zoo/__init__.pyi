# The public names. Type checkers read this file, and so does `__init__.py`.
from . import testing as testing
from .api.benchmarking import benchmark as benchmark
from .api.files import cut_tiles as cut_tiles, extract as extract, label as label
from .api.importing import import_checkpoint as import_checkpoint
from .api.masks import score as score, score_files as score_files
from .api.measuring import measure as measure
from .api.models import load as load, publish as publish, pull as pull
from .api.predicting import embed as embed, evaluate as evaluate, predict as predict
from .api.prompting import (
    calibrate as calibrate,
    search as search,
    zero_shot_slides as zero_shot_slides,
)
from .api.reporting import report as report
from .api.training import train as train, tune as tune
from .contracts.aggregator import (
    Aggregator as Aggregator,
    BagOutput as BagOutput,
    Progress as Progress,
)
from .contracts.encoder import Encoder as Encoder, weights_hash as weights_hash
from .contracts.evaluator import Evaluator as Evaluator
from .contracts.layout import (
    Checkpoint as Checkpoint,
    Layout as Layout,
    SlideClassifier as SlideClassifier,
    TileClassifier as TileClassifier,
)
from .contracts.loss import Loss as Loss, Tracing as Tracing
from .contracts.masks import Mask as Mask, MaskPair as MaskPair, Undefined as Undefined
from .contracts.measure import Measure as Measure
from .contracts.neighbours import convolve_tiles as convolve_tiles
from .contracts.objective import Objective as Objective, ObjectiveOutput as ObjectiveOutput
from .contracts.records import EncoderRecord as EncoderRecord
from .contracts.segmenter import Segmenter as Segmenter
from .contracts.target import (
    Answer as Answer,
    HeldOut as HeldOut,
    Parts as Parts,
    Target as Target,
    Wording as Wording,
)
from .contracts.weights.pretrained import (
    explain_failure as explain_failure,
    load_transformers as load_transformers,
    quiet_transformers as quiet_transformers,
    read_license as read_license,
)
from .core.errors import NoTissueError as NoTissueError, ZooError as ZooError
from .core.folders.fingerprints import file_fingerprint as file_fingerprint
from .core.results import (
    Embeddings as Embeddings,
    Evaluation as Evaluation,
    Matches as Matches,
    Plot as Plot,
    Predictions as Predictions,
    Rows as Rows,
)
from .core.tables.table import ResultTable as ResultTable
from .core.vessels.tree import Segment as Segment, VesselTree as VesselTree
from .imagetext.answering.zero_shot import ZeroShot as ZeroShot
from .imagetext.model import ImageTextModel as ImageTextModel
from .inference.answerer import Answerer as Answerer
from .inference.cases import (
    CaseAnswer as CaseAnswer,
    CaseOutcome as CaseOutcome,
    InputCase as InputCase,
)
from .masks.measuring.results import Measures as Measures
from .mil.answering.prediction import Prediction as Prediction
from .mil.answering.regions import Region as Region
from .mil.model import SlideModel as SlideModel
from .mil.training.dataset import BagDataset as BagDataset
from .registry.build import create as create
from .registry.models import list_models as list_models
from .registry.plugins import list_plugins as list_plugins
from .runs.benchmark.running import Benchmark as Benchmark
from .runs.experiment import Experiment as Experiment
from .runs.family import Family as Family
from .runs.parent import Inheritance as Inheritance
from .runs.recipe import Recipe as Recipe
from .runs.rehearsal import Rehearsal as Rehearsal
from .runs.results import Findings as Findings, Run as Run
from .runs.saliency import Saliency as Saliency
from .segmentation.answering.result import Segmentation as Segmentation
from .segmentation.model import SegmentationModel as SegmentationModel
from .slides.tiling.tile_dataset import (
    SlideTiles as SlideTiles,
    WholeSlide as WholeSlide,
    open_slide as open_slide,
)
from .store.card import Card as Card
from .store.model import Model as Model, ModelConfig as ModelConfig
from .store.publication import Publication as Publication
from .tiles.model import TileModel as TileModel

__version__: str
from .inference.examiner import Examiner as Examiner
