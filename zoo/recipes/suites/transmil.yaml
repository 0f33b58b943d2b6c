# The tables of the TransMIL paper (Shao et al. 2021): its baselines, and its position encodings.
# The report's learning curves show how fast each method converges.
#
#   zoo benchmark transmil --data TCGA --out runs/transmil
#
# TCGA holds lung/ and kidney/, with a feature file for each slide, and a table of labels for each.
tasks:
  lung: {features: lung, labels: lung.csv, folds: 4}
  kidney: {features: kidney, labels: kidney.csv, folds: 4}

methods:
  # Each has its defaults, but TransMIL waits 4 epochs for a better validation loss, not 10. It
  # overfits small bags within a few epochs, and takes most of the time.
  - &transmil {name: transmil, train: {patience: 4}}
  - mean
  - max
  - abmil
  - pt-mta
  - mil-rnn
  - dsmil
  - clam-sb
  - clam-mb
  - {<<: *transmil, tasks: lung, position_encoding: none}
  - {<<: *transmil, tasks: lung, position_encoding: sinusoidal}
  - {<<: *transmil, tasks: lung, kernel_sizes: [3]}
  - {<<: *transmil, tasks: lung, kernel_sizes: [7]}

figures: [auc, accuracy]
seeds: 3
