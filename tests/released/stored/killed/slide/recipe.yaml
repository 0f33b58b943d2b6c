format_version: 1
features: /RELEASED/inputs/bags
slides: null
slide_mpp: null
labels: /RELEASED/inputs/bags.csv
target: label
slide_column: null
case_column: null
report_by: []
positive: null
features_from: null
aggregator:
  name: transmil
  hidden_dim: 8
  heads: 2
  landmarks: 4
  dropout: 0.1
  position_encoding: ppeg
  kernel_sizes:
  - 7
  - 5
  - 3
  legacy_slicing: false
standardize: true
class_weights: false
max_tiles: null
splits: null
folds: null
fold_by: null
allow_leaks: false
split:
  test: 0.25
  test_ids: null
  validation: 0.2
  column: split
train:
  epochs: 2
  patience: 10
  min_epochs: 0
  batch_size: 2
  optimizer: radam
  lookahead: true
  lr: 0.01
  betas:
  - 0.9
  - 0.999
  nesterov: false
  weight_decay: 1.0e-05
  schedule: constant
  final_lr: 0.0
  warmup_epochs: 0.0
  clip_norm: null
  precision: auto
seed: 0
caveat: Trained and measured on one cohort. Research use only.
