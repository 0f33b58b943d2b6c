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
standardize: false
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
seed: 0
caveat: Trained and measured on one cohort. Research use only.
