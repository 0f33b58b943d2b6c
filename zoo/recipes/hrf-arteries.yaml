# Arteries and veins in HRF's photographs, with the labels of Hemelings et al. 2019.
#
#   zoo train hrf-arteries --images HRF/images --masks HRF/vessels --out runs/arteries
#
# The images keep their published names, such as 01_dr.jpg. In the masks, 1 is artery, 2 is vein
# and 3 is undecided. For coloured masks, add
# --reference-class artery=red,vein=blue --ignore-class green.
family: segmentation
reference_classes: artery=1,vein=2
ignored_classes: 3
groups: none # 01_h and 01_dr are different people
split:
  test_ids: [09_*, "1[0-5]_*"]
  validation: 0.125

metrics: pixel,overlap,cldice
crops_per_epoch: 640
train:
  epochs: 7
  precision: bfloat16 # on a CPU with no instructions for it, float32 is faster

caveat: Trained on 21 photographs from one camera. Research use only.
