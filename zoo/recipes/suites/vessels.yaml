# Does training for topology keep vessels connected? Three losses, judged by overlap and structure.
#
#   zoo benchmark vessels --data RETINA --out runs/vessels
#
# RETINA holds chase/ with images/ and first/, and stare/ with images/ and ah/: the photographs of
# CHASE_DB1 and STARE, and their first observers' masks.
tasks:
  chase: &chase
    recipe: chasedb1 # shortened to a fifth
    images: chase/images
    masks: chase/first
    crops_per_epoch: 1600
    train: {epochs: 4}
  stare:
    <<: *chase
    images: stare/images
    masks: stare/ah
    groups: none
    split: {test_ids: null, test: 0.4}

methods:
  - {label: dice, loss: dice, monitor: dice}
  - {label: cldice, loss: cldice, monitor: cldice}
  - {label: skeleton-recall, loss: skeleton-recall, monitor: cldice}

figures: [dice, cldice, zoo_structure, structure_found, betti0_error]
seeds: 3
