# TransMIL on CAMELYON16's whole slides, from the features that torchmil publishes on the Hub.
#
#   zoo train camelyon16-features --out runs/camelyon16
#   zoo publish runs/camelyon16 ORG/transmil-camelyon16 --license LICENCE
#
# The split and the training are those of the TransMIL paper (Shao et al. 2021). The features are
# not: these are of 512 px tiles, from a ResNet50 that was trained on pathology by Barlow Twins.
# For UNI's, give --features with features_UNI at the end of the same address.
features: hf://datasets/torchmil/Camelyon16_MIL/patches_512/features/features_resnet50_bt
labels: hf://datasets/torchmil/Camelyon16_MIL/splits.csv # its test set is the official one
target: type
positive: tumor

# The optimiser and early stopping are TransMIL's defaults: see `zoo info transmil`.
aggregator: transmil

split:
  validation: 0.1

seed: 2021
caveat: Trained on CAMELYON16 lymph node slides alone, as torchmil's features. Research use only.
