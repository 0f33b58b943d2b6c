# The experiments of the MedCLIP paper (Wang et al. 2022), against CLIP and SigLIP: zero-shot
# classification, a fine-tuned head, retrieval and data efficiency.
#
#   zoo benchmark medclip --data CHEST --out runs/medclip
#
# CHEST holds images/, images.csv with each image's patient, findings and any text of its own, and
# reports.csv. CLIP and SigLIP learn only from the images that have text.
tasks:
  chest:
    sources:
      - {table: images.csv, images: images}
      - {table: reports.csv}
    findings:
      [Atelectasis, Cardiomegaly, Consolidation, Edema, Pleural Effusion, Pneumonia, Pneumothorax]
    text_tower: sentence-transformers/all-MiniLM-L6-v2
    freeze: true # so each image is encoded once, for all methods, shares and seeds
    dropout: 0.5
    probe: false

methods:
  # The probe is the paper's fine-tuning: a linear head on the image tower. That tower is frozen,
  # so the probe would be the same for every objective.
  - {label: medclip, objective: {name: medclip, target_temperature: 0.2}, probe: true}
  - {name: medclip, label: medclip as published}
  - clip
  - siglip

figures: [zero_shot, balanced_accuracy, probe, image_to_text_5, text_to_image_5]
fractions: [0.25, 0.5, 1]
seeds: 3
