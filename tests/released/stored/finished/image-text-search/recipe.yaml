format_version: 1
sources: []
images: /RELEASED/inputs/images
labels: null
reports: /RELEASED/inputs/pairs.csv
target: null
case_column: null
exclude: []
split:
  test: 0.25
  validation: 0.25
  seed: null
prompts:
  Cardiomegaly:
    present:
    - There is Cardiomegaly.
    absent:
    - The lungs are clear.
  Edema:
    present:
    - There is Edema.
    absent:
    - The lungs are clear.
findings: []
probe: true
fine_tune: false
fine_tuning:
  epochs: 10
  patience: 3
  min_epochs: 0
  batch_size: 32
  optimizer: adamw
  lookahead: false
  lr: 2.0e-05
  betas:
  - 0.9
  - 0.999
  nesterov: false
  weight_decay: 0.0
  schedule: constant
  final_lr: 0.0
  warmup_epochs: 0.0
  clip_norm: 1.0
  precision: auto
micro_batch: 16
seed: 0
objective:
  name: clip
  temperature: 0.07
image_tower:
  name: local
  source: /RELEASED/inputs/image_tower
  pooling: auto
  resize: auto
text_tower:
  name: /RELEASED/inputs/text_tower
  pooling: mean
  max_tokens: 77
freeze:
  image: 1.0
  text: 1.0
embed_dim: 4
dropout: 0.0
balance: true
augment: true
flip: false
vocabulary: null
cache: /RELEASED/scratch/cache
train:
  epochs: 3
  patience: 10
  min_epochs: 0
  batch_size: 4
  optimizer: adamw
  lookahead: false
  lr: 0.005
  betas:
  - 0.9
  - 0.999
  nesterov: false
  weight_decay: 0.0001
  schedule: cosine
  final_lr: 0.0
  warmup_epochs: 1.0
  clip_norm: 1.0
  precision: auto
caveat: Trained and measured on these sources alone. Research use only.
search:
  train.lr:
    log:
    - 0.005
    - 0.02
  objective:
  - name: clip
  - name: medclip
tune:
  sampler: tpe
  scheduler: asha
  grace_epochs: 2
