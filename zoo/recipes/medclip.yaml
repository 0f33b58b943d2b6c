# MedCLIP (Wang et al. 2022) with its own towers, both trained. It is for a GPU.
#
#   zoo train medclip --images images/ --labels labels.csv --reports reports.csv --out runs/medclip
#
# The optimiser and its schedule are the objective's defaults: `zoo info medclip` shows them.
objective: medclip

image_tower: hf:microsoft/swin-tiny-patch4-window7-224
text_tower:
  name: emilyalsentzer/Bio_ClinicalBERT
  pooling: medclip
embed_dim: 512

flip: true
micro_batch: 100 # the whole batch in one pass. Fewer needs less memory, for the same gradient
