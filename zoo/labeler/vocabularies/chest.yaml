# The 14 findings of CheXpert (Irvin et al. 2019). In a phrase, a|b is either word, * is any ending,
# and ... is up to six words. Aliases are the names in NIH ChestX-ray14, and `includes` has PadChest's.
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
      - mediastinum is|appears|remains wide
      - widen*|wide|enlarged|prominent mediastinum|cardiomediastin*
      - widen*|wide superior|upper mediastinum
      - widen*|enlargement|prominence of ... mediastinum|cardiomediastin*
    unless: [mediastinal ... lymph|nodes|adenopathy]
    denied_by:
      - mediastin*|cardiomediastin* ... normal|unremarkable
      - normal|unremarkable ... mediastin*|cardiomediastin*
    includes: [Mediastinal Enlargement, Superior Mediastinal Enlargement]
    present: [The mediastinum is widened., Enlarged cardiomediastinal silhouette.]
    absent: *normal
  Cardiomegaly:
    phrases:
      - cardiomegaly
      - heart|cardiac|cardiopericardial ... enlarged|enlargement
      - heart|cardiac ... is|appears|remains|mildly|slightly|moderately large
      - heart|cardiac size|silhouette ... large
      - heart|cardiac ... larger than normal
      - heart size is|appears|remains|has increased|large
      - heart size is|appears|remains|has mildly|slightly|moderately|markedly increased
      - enlarged|large heart|cardiac|cardiopericardial
      - increased heart|cardiac size
      - enlargement of ... heart|cardiac|cardiopericardial
    unless:
      - enlarged lymph|nodes|hilum|hila|hilar|thyroid|aorta
      - enlarged and tortuous|ectatic
      - enlarged pulmonary|central arter*|pulmonary
      - large left|right|bilateral|pleural|pericardial|hiatal|effusion*|pneumothora*|mass
    denied_by:
      - heart|cardiac ... normal|unremarkable
      - normal|unremarkable ... heart|cardiac
    hinted_by: [heart|cardiac failure, chf, borderline heart|cardiac, heart|cardiac ... borderline, normal or ... enlarged]
    present: [Cardiomegaly., The heart is enlarged., Moderate enlargement of the cardiac silhouette.]
    absent: *normal
  Lung Lesion:
    phrases:
      - nodule|nodules|mass|masses|neoplasm*|tumor*|tumour*|carcinoma*|metasta*
      - nodular density|densities|opacit*
      - lung|pulmonary|cavitary|cavitating|spiculated lesion*
    unless: [mass effect, calcified ... nodule|nodules]
    aliases: [Mass, Nodule]
    includes: [Pulmonary Mass, Multiple Nodules, Lung Metastasis]
    present: [Pulmonary nodule., There is a mass in the lung., A rounded lung lesion is seen.]
    absent: *normal
  Lung Opacity:
    phrases:
      - opaci*|infiltrat*
      - airspace|air-space|interstitial|parenchymal disease|process|markings|abnormalit*
      - patchy|hazy|streaky|linear|increased|retrocardiac|basilar|bibasilar density|densities|markings
      - ground-glass|groundglass|ggo|ggos|whiteout|white-out|haziness
    aliases: [Infiltration, Airspace Opacity]
    includes: [Infiltrates, Alveolar Pattern, Interstitial Pattern, Ground Glass Pattern]
    present: [Lung opacity., There is an infiltrate., Patchy airspace opacity is seen.]
    absent: *normal
  Edema:
    phrases: [edema|oedema]
    unless: [soft tissue edema|oedema, subcutaneous|wall|extremity|leg|peripheral|cerebral|laryngeal edema|oedema]
    includes: [Pulmonary Edema]
    present: [Pulmonary edema., There is interstitial edema., Vascular congestion with edema.]
    absent: *normal
  Consolidation:
    phrases: [consolidat*]
    unless: [was|were consolidated]
    present: [Consolidation., There is focal consolidation., Airspace consolidation in the lower lobe.]
    absent: *normal
  Pneumonia:
    phrases: [pneumonia*|bronchopneumonia*|pneumonic|pneumonitis|pna|infection|infections|infectious|superinfection]
    unless:
      - tract|wound|skin|line|tissue|bloodstream|hiv|granulomatous|old|prior|previous|remote|healed infection*|infectious
      - chronic infection*
      - chronic indolent infection*
      - infectious etiolog*
      - tuberculo*|tb|histoplasm*|mycobacterial|opportunistic infection*
      - sequela* of ... infection*
      - radiation|hypersensitivity|interstitial|drug|chemical pneumonitis
      # As one cause among others, infection is part of a differential.
      - or|versus|vs ... infection|infectious
      - infection|infectious or|versus|vs
      - infectious process or|versus|vs
      - infection , ... or|versus|vs
    hinted_by:
      - atelecta*|aspiration ... infection|infectious
      - infection|infectious ... atelecta*|aspiration|inflammat*
    includes: [Atypical Pneumonia]
    present: [Pneumonia., There is lobar pneumonia., Findings are consistent with pneumonia.]
    absent: *normal
  Atelectasis:
    phrases:
      - atelecta*|atx
      - lobar|segmental|subsegmental|basal|basilar|bibasal|bibasilar|base|retrocardiac collapse*
      - lobe|lobes|lung|lungs|lingula*|rul|rml|rll|lul|lll ... collapse*
      - collapse* ... lobe*|lung|lungs|lingula|rul|rml|rll|lul|lll
      - collapse and|or|/ consolidation
      - consolidation and|or|/ collapse
    unless: [vertebra*|body|bodies ... collapse*, collapse* ... vertebra*]
    includes: [Laminar Atelectasis, Lobar Atelectasis, Segmental Atelectasis, Total Atelectasis, Round Atelectasis]
    present: [Atelectasis., There is subsegmental atelectasis., Atelectasis at the lung base.]
    absent: *normal
  Pneumothorax:
    phrases:
      - pneumothora*|hydropneumothora*|hemopneumothora*|haemopneumothora*|ptx|ptxs|hydroptx|hemoptx
      - pleural air|gas
      - air|gas ... pleural space|cavity
    includes: [Hydropneumothorax]
    present: [Pneumothorax., There is an apical pneumothorax., A large pneumothorax is seen.]
    absent: *normal
  Pleural Effusion:
    phrases:
      - effusion*|eff|effs|hydrothorax|hemothorax|haemothorax|empyema
      - hemopneumothora*|haemopneumothora*|hemoptx
      - pleural fluid
      - fluid ... pleural space|spaces|cavity
    unless: [pericardial|joint effusion*, old|prior|healed empyema]
    aliases: [Effusion]
    includes: [Loculated Pleural Effusion]
    present: [Pleural effusion., There is a pleural effusion., Bilateral pleural effusions are seen.]
    absent: *normal
  Pleural Other:
    phrases:
      - pleural thickening|scar*|plaque*|calcification*
      - pleuroparenchymal|pleural-parenchymal scar*|thickening
      - thickening of ... pleura
      - fibrothorax
    aliases: [Pleural Thickening]
    includes: [Apical Pleural Thickening, Calcified Pleural Thickening, Pleural Plaques]
    present: [Pleural thickening., There is pleural scarring.]
    absent: *normal
  Fracture:
    phrases: [fractur*|fx|fxs]
    unless: [fractur* ... wire*, wire* ... fractur*]
    includes: [Rib Fracture, Clavicle Fracture, Humeral Fracture, Vertebral Fracture]
    present: [Rib fracture., There is a displaced fracture.]
    absent: *normal
  Support Devices:
    phrases:
      - catheter*|picc|pacemaker*|pacer*|defibrillator*|aicd|icd|stent*|tracheostomy|port|portacath|mediport
      - tube|tubes|drain|drains|ett|ngt|ogt|dht|trach|intubated|intubation|reintubated|dobbhoff|dobhoff|dobbhof|corpak
      - cvl|cvc|cvls|piccs|cath|swan|cordis|hickman|broviac|permcath|permacath|vascath|quinton|introducer|sheath|pigtail|pleurx
      - iabp|lvad|rvad|impella|ecmo|cannula|cannulas|cannulae|ppm|crt|neurostimulator
      - central|venous|jugular|subclavian|ij|rij|lij|dialysis|arterial|femoral|midline|pa|cvp|umbilical line|lines
      - balloon pump
      - assist|support|monitoring|cardiac device|devices|apparatus
      - pacing wire*|lead*
      - temperature|esophageal probe
      - loop recorder
      - prosthetic|replacement ... valve
      - valve replacement|prosthesis
    unless: [nasal cannula, nerve sheath, swan neck]
    denied_by: [extubat*]
    includes:
      - Pacemaker
      - Endotracheal Tube
      - Tracheostomy Tube
      - NSG Tube
      - Chest Drain Tube
      - Central Venous Catheter
      - Central Venous Catheter via Jugular Vein
      - Central Venous Catheter via Subclavian Vein
    abnormal: false
    present: [A central venous catheter is in place., There is an endotracheal tube., Pacemaker.]
    absent: [No catheter is in place., The endotracheal tube has been removed., No pacemaker.]

other_abnormalities:
  - emphysema*|copd|bulla|bullae|bullous|fibrosis|fibrotic|bronchiectasis|sarcoid*|tuberculosis
  - hernia|pneumoperitoneum|pneumomediastinum|aneurysm*|adenopathy|lymphadenopathy
  - hyperinflat*|hyperexpan*|scar|scars|scarring|blunt*|granuloma*
  - scoliosis|dextroscoliosis|levoscoliosis|kyphosis|deformit*
  - pericardial effusion*
  - congestion|overload|chf|infection|infectious|pneumonitis|aspiration|ards
  - abscess*|cavitation|contusion*|hemorrhage|haemorrhage|hematoma|infarct*|malignan*|cancer|dissection|pneumopericardium
  - free|subcutaneous|intraperitoneal air|gas
  - mediastinal shift
  - mucus|mucous plug*
  - collapse|collapsed
  - heart|cardiac failure
  - elevat* ... hemidiaphragm|diaphragm
