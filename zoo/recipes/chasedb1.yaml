# The recipe of unet-chasedb1, for CHASE_DB1's photographs and its first observer's masks.
#
#   zoo train chasedb1 --images CHASE/images --masks CHASE/first --out runs/chasedb1
#
# The images keep their published names, such as Image_01L.jpg, and the masks have a folder of
# their own.
family: segmentation
groups: '\d+' # a child's two eyes stay together
split:
  test_ids: Image_1[1-4]* # the last four children, as in most papers

segmenter: unet
loss: skeleton-recall
monitor: dice
image:
  width: 768

crops_per_epoch: 3200
train:
  epochs: 10
  batch_size: 4
  lr: 1.5e-3

caveat: Trained on photographs of 8 children's retinas from one camera. Research use only.
