# The whole-slide protocol of the TransMIL paper (Shao et al. 2021) on CAMELYON16.
#
#   zoo train camelyon16 --slides CAMELYON16/images --labels reference.csv --out runs/camelyon16
#
# The table needs the slides' names (normal_001.tif, test_001.tif) in a column `image` or
# `slide_id`, and normal or tumor in a column `type`.
target: type
positive: tumor

tiling:
  mpp: 0.5 # 20x
  tile_size: 256
  tissue: saturation

encoder:
  name: resnet50
  source: resnet50.tv_in1k
  resize: null

# The optimiser and early stopping are TransMIL's defaults: see `zoo info transmil`.
aggregator: transmil

split:
  test_ids: test_* # the official test set
  validation: 0.1

seed: 2021
caveat: Trained on CAMELYON16 lymph node slides alone. Research use only.
