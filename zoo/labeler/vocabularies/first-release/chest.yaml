# As release 0.1.0 had it. Runs and models of that release depend on every line, so never edit it.
# The 14 findings of CheXpert (Irvin et al. 2019). In a phrase, a|b is either word, * is any ending,
# and ... is up to six words. Aliases are the names in NIH ChestX-ray14.
# A finding is what a report names, not what might cause it: congestion alone is not edema.
format_version: 1
normal: No Finding
findings:
  No Finding:
    phrases: [normal|unremarkable|clear|intact|negative, no acute|active]
    aliases: [Normal]
    # Also most findings' absent prompts: "No edema" would be embedded too close to "Edema".
    present: &normal [Normal chest radiograph., The lungs are clear., No acute cardiopulmonary abnormality.]
    absent: [Abnormal chest radiograph., There is an opacity in the lung., There is acute disease.]
  Enlarged Cardiomediastinum:
    phrases:
      - mediastinum|mediastinal|cardiomediastin* ... widen*|enlarged|enlargement|prominen*
      - widen*|wide|enlarged|prominent mediastinum|cardiomediastin*
      - widen*|enlargement|prominence of ... mediastinum|cardiomediastin*
    unless: [mediastinal ... lymph|nodes|adenopathy]
    denied_by:
      - mediastin*|cardiomediastin* ... normal|unremarkable
      - normal|unremarkable ... mediastin*|cardiomediastin*
    present: [The mediastinum is widened., Enlarged cardiomediastinal silhouette.]
    absent: *normal
  Cardiomegaly:
    phrases:
      - cardiomegaly
      - heart|cardiac ... enlarged|enlargement|large
      - enlarged|large heart|cardiac
      - enlargement of ... heart|cardiac
    denied_by:
      - heart|cardiac ... normal|unremarkable
      - normal|unremarkable ... heart|cardiac
    hinted_by: [heart|cardiac failure, chf, borderline heart|cardiac, heart|cardiac ... borderline]
    present: [Cardiomegaly., The heart is enlarged., Moderate enlargement of the cardiac silhouette.]
    absent: *normal
  Lung Lesion:
    phrases:
      - nodule|nodules|mass|masses|neoplasm*|tumor*|tumour*|carcinoma*|metasta*
      - nodular density|densities|opacit*
      - lung|pulmonary|cavitary lesion*
    unless: [mass effect, calcified ... nodule|nodules]
    aliases: [Mass, Nodule]
    present: [Pulmonary nodule., There is a mass in the lung., A rounded lung lesion is seen.]
    absent: *normal
  Lung Opacity:
    phrases:
      - opaci*|infiltrat*
      - airspace|air-space|interstitial|parenchymal disease|process|markings|abnormalit*
      - patchy|hazy|streaky|linear|increased density|densities|markings
    aliases: [Infiltration, Airspace Opacity]
    present: [Lung opacity., There is an infiltrate., Patchy airspace opacity is seen.]
    absent: *normal
  Edema:
    phrases: [edema|oedema]
    unless: [soft tissue edema|oedema, subcutaneous edema|oedema]
    present: [Pulmonary edema., There is interstitial edema., Vascular congestion with edema.]
    absent: *normal
  Consolidation:
    phrases: [consolidat*]
    present: [Consolidation., There is focal consolidation., Airspace consolidation in the lower lobe.]
    absent: *normal
  Pneumonia:
    phrases: [pneumonia*|bronchopneumonia*]
    present: [Pneumonia., There is lobar pneumonia., Findings are consistent with pneumonia.]
    absent: *normal
  Atelectasis:
    phrases: [atelecta*, lobe|lobar|lung|segmental collapse*, collapse* ... lobe*|lung]
    present: [Atelectasis., There is subsegmental atelectasis., Atelectasis at the lung base.]
    absent: *normal
  Pneumothorax:
    phrases: [pneumothora*|hydropneumothora*|hemopneumothora*, pleural air]
    present: [Pneumothorax., There is an apical pneumothorax., A large pneumothorax is seen.]
    absent: *normal
  Pleural Effusion:
    phrases: [effusion*|hydrothorax|hemothorax, pleural fluid]
    unless: [pericardial|joint effusion*]
    aliases: [Effusion]
    present: [Pleural effusion., There is a pleural effusion., Bilateral pleural effusions are seen.]
    absent: *normal
  Pleural Other:
    phrases:
      - pleural thickening|scar*|plaque*|calcification*
      - pleuroparenchymal|pleural-parenchymal scar*|thickening
      - fibrothorax
    aliases: [Pleural Thickening]
    present: [Pleural thickening., There is pleural scarring.]
    absent: *normal
  Fracture:
    phrases: [fractur*]
    unless: [fractur* ... wire*, wire* ... fractur*]
    present: [Rib fracture., There is a displaced fracture.]
    absent: *normal
  Support Devices:
    phrases:
      - catheter*|picc|pacemaker*|pacer*|defibrillator*|aicd|icd|stent*|tracheostomy|port|portacath|mediport
      - tube|tubes|drain|drains|ett
      - central|venous|jugular|subclavian|ij line|lines
      - prosthetic|replacement ... valve
      - valve replacement|prosthesis
    abnormal: false
    present: [A central venous catheter is in place., There is an endotracheal tube., Pacemaker.]
    absent: [No catheter is in place., The endotracheal tube has been removed., No pacemaker.]

other_abnormalities:
  - emphysema*|copd|bulla|bullae|bullous|fibrosis|fibrotic|bronchiectasis|sarcoid*|tuberculosis
  - hernia|pneumoperitoneum|pneumomediastinum|aneurysm*|adenopathy|lymphadenopathy
  - hyperinflat*|hyperexpan*|scar|scars|scarring|blunt*|granuloma*
  - scoliosis|dextroscoliosis|levoscoliosis|kyphosis|deformit*
  - pericardial effusion*
  - congestion|overload|chf|infection|infectious|pneumonitis|aspiration
  - heart|cardiac failure
  - elevat* ... hemidiaphragm|diaphragm
