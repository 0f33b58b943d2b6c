# The lymph node encoder. The script beside this file adds the folders of tiles.
encoder: {name: "timm:resnet18.a1_in1k", stage: 3, resize: 80}
tiling: {mpp: 0.972}
positive: tumor
augment: {stain: 0.2, blur: 0.15, jpeg: 0.15}
hard_negatives: 0.15
learn_norm: true
monitor: auc
train: {epochs: 7, lr: 0.001, weight_decay: 0.05}
