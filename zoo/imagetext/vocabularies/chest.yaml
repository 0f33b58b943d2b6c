# The 14 findings of CheXpert (Irvin et al. 2019). In a phrase, a|b is either word, * is any ending,
# and ... is up to six words. Aliases are the names in NIH ChestX-ray14.
# A finding is what a report names, not what might cause it: congestion alone is not edema.
format_version: 1
normal: No Finding
findings:
  No Finding:
    phrases: [normal|unremarkable|clear|intact|negative, no acute|active]
    aliases: [Normal]
    present: [Normal chest radiograph., The lungs are clear., No acute cardiopulmonary abnormality.]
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
    absent: [The mediastinum is not widened., Normal cardiomediastinal silhouette.]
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
    absent: [No cardiomegaly., The heart is not enlarged., Normal size of the cardiac silhouette.]
  Lung Lesion:
    phrases:
      - nodule|nodules|mass|masses|neoplasm*|tumor*|tumour*|carcinoma*|metasta*
      - nodular density|densities|opacit*
      - lung|pulmonary|cavitary lesion*
    unless: [mass effect, calcified ... nodule|nodules]
    aliases: [Mass, Nodule]
    present: [Pulmonary nodule., There is a mass in the lung., A rounded lung lesion is seen.]
    absent: [No pulmonary nodule., There is no mass in the lung., No lung lesion is seen.]
  Lung Opacity:
    phrases:
      - opaci*|infiltrat*
      - airspace|air-space|interstitial|parenchymal disease|process|markings|abnormalit*
      - patchy|hazy|streaky|linear|increased density|densities|markings
    aliases: [Infiltration, Airspace Opacity]
    present: [Lung opacity., There is an infiltrate., Patchy airspace opacity is seen.]
    absent: [No lung opacity., There is no infiltrate., No airspace opacity is seen.]
  Edema:
    phrases: [edema|oedema]
    unless: [soft tissue edema|oedema, subcutaneous edema|oedema]
    present: [Pulmonary edema., There is interstitial edema., Vascular congestion with edema.]
    absent: [No pulmonary edema., There is no interstitial edema., No vascular congestion or edema.]
  Consolidation:
    phrases: [consolidat*]
    present: [Consolidation., There is focal consolidation., Airspace consolidation in the lower lobe.]
    absent: [No consolidation., There is no focal consolidation., No airspace consolidation.]
  Pneumonia:
    phrases: [pneumonia*|bronchopneumonia*]
    present: [Pneumonia., There is lobar pneumonia., Findings are consistent with pneumonia.]
    absent: [No pneumonia., There is no lobar pneumonia., No findings of pneumonia.]
  Atelectasis:
    phrases: [atelecta*, lobe|lobar|lung|segmental collapse*, collapse* ... lobe*|lung]
    present: [Atelectasis., There is subsegmental atelectasis., Atelectasis at the lung base.]
    absent: [No atelectasis., There is no subsegmental atelectasis., No atelectasis at the lung base.]
  Pneumothorax:
    phrases: [pneumothora*|hydropneumothora*|hemopneumothora*, pleural air]
    present: [Pneumothorax., There is an apical pneumothorax., A large pneumothorax is seen.]
    absent: [No pneumothorax., There is no apical pneumothorax., No pneumothorax is seen.]
  Pleural Effusion:
    phrases: [effusion*|hydrothorax|hemothorax, pleural fluid]
    unless: [pericardial|joint effusion*]
    aliases: [Effusion]
    present: [Pleural effusion., There is a pleural effusion., Bilateral pleural effusions are seen.]
    absent: [No pleural effusion., There is no pleural effusion., No pleural effusions are seen.]
  Pleural Other:
    phrases:
      - pleural thickening|scar*|plaque*|calcification*
      - pleuroparenchymal|pleural-parenchymal scar*|thickening
      - fibrothorax
    aliases: [Pleural Thickening]
    present: [Pleural thickening., There is pleural scarring.]
    absent: [No pleural thickening., There is no pleural scarring.]
  Fracture:
    phrases: [fractur*]
    unless: [fractur* ... wire*, wire* ... fractur*]
    present: [Rib fracture., There is a displaced fracture.]
    absent: [No rib fracture., There is no displaced fracture.]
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
