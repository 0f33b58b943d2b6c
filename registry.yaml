format_version: 2
models:
  transmil-camelyon16:
    default: lesions
    inputs:
    - slide
    trained_on: Real lesions from PatchCamelyon, laid among normal patches
    tags:
      pcam:
        source: zoo/weights/transmil-camelyon16.pcam
        trained_on: Bags of PatchCamelyon patches
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 56a5d7aebe906ed1fca1b0f51872c0bb2161903b4702d1fdcdcc08e8453cebba
          config.json: f41ffd7fc73d2bf0c820a62c0441d040d3abc2460ebab583647561af29c468f6
          model.safetensors: 5e123106ca9bf7bda24ad5efda789efb971510e392aee4d45d8d485b0fbf3651
      simulated:
        source: zoo/weights/transmil-camelyon16.simulated
        trained_on: Slides simulated from PatchCamelyon
        license: apache-2.0
        summary: Lymph node metastasis. Trained on simulated slides; not validated on whole slides.
        sha256:
          README.md: 3af6c2f89931896d45ac4f85610f77f5533fa79608682999ba0d90f6e6cd1d62
          config.json: 1f8243da8bc4238789898cfea7a5ec3ecfa6206d37a8285a2c226b059be00493
          familiarity.safetensors: c0defbc88303a763cee40a7c106f8c7f34e312e10dd0b27748b699abe3f5a2e4
          model.safetensors: e1f282010a934e04040792ef21cd1a2ea98ff3842c26841c08e2dea490c59520
      lesions:
        source: zoo/weights/transmil-camelyon16.lesions
        license: apache-2.0
        summary: Lymph node metastasis. Measured on small real lesions; not validated on whole slides.
        sha256:
          README.md: dd9e8c906efbbfee8782e1d72e9d9dd99d7fbad6266a36a4d6d0c89d5899fa11
          config.json: 3f94dd07650695e653f0b09b2b65744559f3f653f7af74b22e19820982ec05a0
          familiarity.safetensors: c1fa7828783510c2ba392f9049473da34cbaeb590f0111969695416253b3a87e
          model.safetensors: ca78ca3f55584dfacc216b47a2eece3d5ad3e3c3ad1763f13cbe24eeeb06d5cb
  abmil-camelyon16:
    default: lesions
    inputs:
    - slide
    trained_on: Real lesions from PatchCamelyon, laid among normal patches
    tags:
      pcam:
        source: zoo/weights/abmil-camelyon16.pcam
        trained_on: Bags of PatchCamelyon patches
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 3be5cbebdb16549c4e36e999227f54dc42a013e341faa12fea0b8035e28c7e86
          config.json: 1c75507ccdec70446b9ff577fce14fcfa5bc07dd06f64fa2efffeb4c82d29819
          model.safetensors: a063e7799a1cec1fabaff9d9e1769cca77f5f9b0cba1e05f10a74005f0ff0570
      simulated:
        source: zoo/weights/abmil-camelyon16.simulated
        trained_on: Slides simulated from PatchCamelyon
        license: apache-2.0
        summary: Lymph node metastasis. Trained on simulated slides; not validated on whole slides.
        sha256:
          README.md: b8a809657bdf57f1f578686338633ba23dd5e1e1b87f5b70150fe23b3b9a612d
          config.json: 0a806cbde9c3bede2ae2d677bd6284875ee1471b691f383be140b4765b766869
          familiarity.safetensors: c0defbc88303a763cee40a7c106f8c7f34e312e10dd0b27748b699abe3f5a2e4
          model.safetensors: 4b841d11729119b2842a684e452e48af92fb5be95385af78f2d0bb4df180952c
      lesions:
        source: zoo/weights/abmil-camelyon16.lesions
        license: apache-2.0
        summary: Lymph node metastasis. Measured on small real lesions; not validated on whole slides.
        sha256:
          README.md: 935d96af7005945a1f560410741cb5c088922ba92ae4c431ac665d1292e8066d
          config.json: 2cb3eb5e4f8aa5964b4ec81a327a50e4149ae922d5405e9e66683a170680ac47
          familiarity.safetensors: c1fa7828783510c2ba392f9049473da34cbaeb590f0111969695416253b3a87e
          model.safetensors: 00e19192058f9acb961cbc00edc2614bc1966e42224a73e36371c4031507be77
  dsmil-camelyon16:
    default: lesions
    inputs:
    - slide
    trained_on: Real lesions from PatchCamelyon, laid among normal patches
    tags:
      pcam:
        source: zoo/weights/dsmil-camelyon16.pcam
        trained_on: Bags of PatchCamelyon patches
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: c1cb4af729fa2917a092eae5e4fe5b92b00f8069c56e0c53b45cd209b5ad751b
          config.json: e7f9f1d55142c13dd834aa7755269c8e88006194f7bf75385bd685877ec2cc0e
          model.safetensors: 1211440da5fe9bf7d2761117a09d1ba8e4ecb14e027fc79a2f933a169017300a
      simulated:
        source: zoo/weights/dsmil-camelyon16.simulated
        trained_on: Slides simulated from PatchCamelyon
        license: apache-2.0
        summary: Lymph node metastasis. Trained on simulated slides; not validated on whole slides.
        sha256:
          README.md: 3f01497066a5cf00301c547ac728a65cd08cb94f3be7a370fca892e433812e86
          config.json: 77673f6c784d57e328e4e4b6647ebaba97b59b5a974e46f08b46591128059981
          familiarity.safetensors: c0defbc88303a763cee40a7c106f8c7f34e312e10dd0b27748b699abe3f5a2e4
          model.safetensors: b6dd9843ba2abc8e3c1d8ef28491601a70c207f3d1074cbfd2a81d91e5d6d7e7
      lesions:
        source: zoo/weights/dsmil-camelyon16.lesions
        license: apache-2.0
        summary: Lymph node metastasis. Measured on small real lesions; not validated on whole slides.
        sha256:
          README.md: 86f1ad7e157892d850fb4b2e11a02063bd603e5de497b50256308e97cfadc5d6
          config.json: e21bd99b694f2305d584e2e20ca0ab1652a32e9f78562966c218dd993452b419
          familiarity.safetensors: c1fa7828783510c2ba392f9049473da34cbaeb590f0111969695416253b3a87e
          model.safetensors: a929e2ddc1811700f27ad5620eee65181e4d927dda3a8779c18cbff9915473fe
  clam-camelyon16:
    default: lesions
    inputs:
    - slide
    trained_on: Real lesions from PatchCamelyon, laid among normal patches
    tags:
      pcam:
        source: zoo/weights/clam-camelyon16.pcam
        trained_on: Bags of PatchCamelyon patches
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 902ba995f7eac299de1aefff9af259fc8e44a0cf7bc450a591f3ace80edbf990
          config.json: e4ff1140444baf46abe646dee49934bd43d292ba21b27e43913d6e321c247a78
          model.safetensors: 5a3fa6173d1a6141dbee9b9cc9f01d542221d51c6a001facb1987b5e72204a87
      simulated:
        source: zoo/weights/clam-camelyon16.simulated
        trained_on: Slides simulated from PatchCamelyon
        license: apache-2.0
        summary: Lymph node metastasis. Trained on simulated slides; not validated on whole slides.
        sha256:
          README.md: bb9f11cc7e0fff1dfce6f07c96976e9d47ec8d1822e60f3e6e178c463bd0ff46
          config.json: 6e4e4b8f137af6f7fee120030ad6e192c8a8a21d09d99da3ddab28222dfd6271
          familiarity.safetensors: c0defbc88303a763cee40a7c106f8c7f34e312e10dd0b27748b699abe3f5a2e4
          model.safetensors: 2f11b51db8d0af142f91156ef46e0b8c8f6fd11e94507d9b0fe1d06dfa30dcfe
      lesions:
        source: zoo/weights/clam-camelyon16.lesions
        license: apache-2.0
        summary: Lymph node metastasis. Measured on small real lesions; not validated on whole slides.
        sha256:
          README.md: 79bb3e081864fcd7ad7868fff8fb497c3671a799123e261e4336aa471ee72624
          config.json: c3c78983770c1fd0efb120711d658289e9b360b38cc92326327d14a1bc57a3e6
          familiarity.safetensors: c1fa7828783510c2ba392f9049473da34cbaeb590f0111969695416253b3a87e
          model.safetensors: bf319876336a08381062fd2b4a21d9d9a490955cb87c871ba5cc818e8b7deaae
  medclip-chestxray14:
    default: calibrated
    inputs:
    - radiograph
    - image
    trained_on: A sample of ChestX-ray14
    tags:
      starter:
        source: zoo/weights/medclip-chestxray14.starter
        license: apache-2.0
        summary: Chest radiographs, classified and searched by text. Saw very little data.
        sha256:
          README.md: 2fc9d140a7ba7899480eec77a934b9c15c930701d1ebd16a9122d21a7a2e8bf8
          config.json: d947fc9bb45b569af800e4108667c9b8bb1e0594193bcd79d7308447e40c407b
          model.safetensors: bd3d0aebfc3546c7cf85771a6821460c0ec480b34ba9de1362e0c807c1eddc04
      calibrated:
        source: zoo/weights/medclip-chestxray14.calibrated
        license: apache-2.0
        summary: Chest radiographs, classified and searched by text. Saw very little data.
        sha256:
          README.md: 001954676883ec2aed65169274266dae8ed8382986ef6cd6c243da2adfb0a065
          config.json: 74460d474b2c0358a016528156f3d78ea9036b8ebccb8647badeca578f1880f2
          familiarity.safetensors: 03d7956243c3489fe913eb79f4997b19da6bdd23bc0ee896cb3b6bad64f528db
          model.safetensors: bd3d0aebfc3546c7cf85771a6821460c0ec480b34ba9de1362e0c807c1eddc04
  resnet18-lymphnode:
    default: v1
    inputs:
    - tile
    - slide
    trained_on: PatchCamelyon
    tags:
      v1:
        source: zoo/weights/resnet18-lymphnode.v1
        license: apache-2.0
        summary: The encoder of the CAMELYON16 models. Also classifies single tiles.
        sha256:
          README.md: 0648a88ba653b8014b82cfeea5667b48aefbcfc78e85de49bb8f265cc3da67bb
          backbone/config.json: 81148f4d80b905ddf6529811e95b7c58212055a777b95958b8f37024bec2e660
          backbone/model.safetensors: 72c240b833671054639a7c089c4a5302ea063c2b75fc306d48d7ea22540e0e49
          config.json: 2fb66a461d518138ce127e00c07ab00cbb81f4c8057ae22eff732c4de43da9b8
          model.safetensors: 990620d1133eb9115d268c214857078036195878644cf76b96f21fee49971f3e
  siglip-base:
    default: 224px
    inputs:
    - image
    - tile
    - slide
    - radiograph
    trained_on: Images and text from the web
    tags:
      224px:
        source: hf://google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed
        license: apache-2.0
        summary: SigLIP, for images of any kind and text. Not a medical model.
        sha256: {}
        outside:
          has_run: true
          citation: Zhai et al. Sigmoid Loss for Language Image Pre-Training. ICCV 2023.
  medsiglip:
    default: 448px
    inputs:
    - image
    - tile
    - slide
    - radiograph
    trained_on: Medical images and text
    tags:
      448px:
        source: hf://google/medsiglip-448
        license: Health AI Developer Foundations terms
        summary: SigLIP, trained further on medical images and text.
        sha256: {}
        outside:
          gated: true
          citation: Sellergren et al. MedGemma Technical Report. arXiv 2025.
  plip:
    default: v1
    inputs:
    - image
    - tile
    - slide
    trained_on: OpenPath
    tags:
      v1:
        source: hf://vinid/plip
        license: unknown
        summary: CLIP for pathology, trained on posts from Twitter.
        sha256: {}
        outside:
          citation: Huang et al. A visual-language foundation model for pathology image analysis using
            medical Twitter. Nature Medicine 2023.
  quiltnet:
    default: b32
    inputs:
    - image
    - tile
    - slide
    trained_on: Quilt-1M
    tags:
      b32:
        source: hf://wisdomik/QuiltNet-B-32
        license: mit
        summary: CLIP for pathology, trained on Quilt-1M.
        sha256: {}
        outside:
          citation: 'Ikezogwo et al. Quilt-1M: One Million Image-Text Pairs for Histopathology. NeurIPS
            2023.'
  biomedclip:
    default: v1
    inputs:
    - image
    - tile
    - slide
    - radiograph
    trained_on: PMC-15M
    tags:
      v1:
        source: hf://microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224
        license: mit
        summary: CLIP for the figures of biomedical papers. Needs open_clip.
        sha256: {}
        outside:
          citation: 'Zhang et al. BiomedCLIP: a multimodal biomedical foundation model pretrained from
            fifteen million scientific image-text pairs. arXiv 2023.'
  unet-chasedb1:
    default: v2
    inputs:
    - fundus
    - image
    trained_on: CHASE_DB1
    learned_files:
    - 1052de7003ff1430
    - 32ada7135b7c05ef
    - aa0daea2ee60c3fb
    - 2835cb22608cc085
    - f04f3c4a3cd7052f
    - a1dfaed368f6cab9
    - 34bcbd942289a251
    - 37f551746ccc6e9c
    - 70ea138d117bae93
    - c4f275b18c10122c
    - 1140bd596ad96b36
    - 80aedd263e0870e2
    - e7269ae19300087c
    - 1519b915a91c37cf
    - a83813b99b446070
    - d4413042a30507c5
    - c9b4e39dc15592f7
    - c939ea6c9068d11c
    - 95af811b7b5eeebc
    - 4e0fb8c5d78c6640
    tags:
      v1:
        source: zoo/weights/unet-chasedb1.v1
        license: cc-by-4.0
        summary: Vessels in photographs of the retina. Trained on CHASE_DB1 alone.
        sha256:
          README.md: 5bc14bdff6b0f2a1ae18e2e30c2edc01c9df6c57af7813b9f7e5f403fad610ac
          config.json: 63190952cb3b5cac5106dfce034b3256f0468ba7dfe4a99f1d17556f11facc6a
          model.safetensors: c011832cfc19967bfd308c34eadba981cbb805b713d02a8e5e602a0e94fca022
      v2:
        source: zoo/weights/unet-chasedb1.v2
        license: cc-by-4.0
        summary: Vessels in photographs of the retina. Trained on CHASE_DB1 alone.
        sha256:
          README.md: 4db4445ee455faa66bb5b35689d29aa529ca3b3f7caead9da0f1b397c127e0b6
          config.json: ece190015f10b9ee98182c24721bf68cdc52243f5ce235f36a0fa686a41cdb42
          familiarity.safetensors: ded260558eb96cfb79a70bf10f09cddd372497686d0e7e82b465a11bf5a3636c
          model.safetensors: 6d6b748bd43c7bf1ce74807b1aa2b8c13d744ccb6a95efff8dd9b916ab0295e4
  wsinfer-mil-metastasis:
    default: camelyon16
    inputs:
    - slide
    trained_on: CAMELYON16's slides
    tags:
      camelyon16:
        source: hf://kaczmarj/breast-lymph-nodes-metastasis.camelyon16@507b473a727db6f216902b062d9b677f8a298689
        license: cc-by-4.0
        summary: Lymph node metastasis, by a gated ABMIL over CTransPath, which is GPL-3.0.
        sha256: {}
        outside:
          layout: wsinfer-mil
          citation: Kaczmarzyk. WSInfer-MIL. github.com/SBU-BMI/wsinfer-mil.
  wsinfer-mil-tp53:
    default: tcga
    inputs:
    - slide
    trained_on: TCGA's slides
    tags:
      tcga:
        source: hf://kaczmarj/pancancer-tp53-mut.tcga
        license: unknown
        summary: TP53 mutation, in cancers of many organs.
        sha256: {}
        outside:
          layout: wsinfer-mil
          citation: Kaczmarzyk. WSInfer-MIL. github.com/SBU-BMI/wsinfer-mil.
  wsinfer-mil-tissue:
    default: tcga
    inputs:
    - slide
    trained_on: TCGA's slides
    tags:
      tcga:
        source: hf://kaczmarj/pancancer-tissue-classifier.tcga
        license: unknown
        summary: The kind of cancer tissue in a slide.
        sha256: {}
        outside:
          layout: wsinfer-mil
          citation: Kaczmarzyk. WSInfer-MIL. github.com/SBU-BMI/wsinfer-mil.
  monai-metastasis:
    default: camelyon16
    inputs:
    - tile
    - slide
    trained_on: Tiles of CAMELYON16's slides
    tags:
      camelyon16:
        source: hf://MONAI/pathology_tumor_detection
        license: apache-2.0
        summary: Lymph node metastasis, tile by tile at 40x.
        sha256: {}
        outside:
          layout: monai
          citation: 'Cardoso et al. MONAI: An open-source framework for deep learning in healthcare. arXiv
            2022.'
  wsinfer-breast:
    default: resnet34
    inputs:
    - tile
    - slide
    trained_on: Tiles of TCGA-BRCA
    tags:
      resnet34:
        source: hf://kaczmarj/breast-tumor-resnet34.tcga-brca
        license: unknown
        summary: Breast tumour, tile by tile.
        sha256: {}
        outside:
          layout: wsinfer
          citation: Kaczmarzyk et al. Open and reusable deep learning for pathology with WSInfer and QuPath.
            npj Precision Oncology 2024.
  wsinfer-lung:
    default: resnet34
    inputs:
    - tile
    - slide
    trained_on: Tiles of TCGA-LUAD
    tags:
      resnet34:
        source: hf://kaczmarj/lung-tumor-resnet34.tcga-luad
        license: unknown
        summary: Lung adenocarcinoma, tile by tile.
        sha256: {}
        outside:
          layout: wsinfer
          citation: Kaczmarzyk et al. Open and reusable deep learning for pathology with WSInfer and QuPath.
            npj Precision Oncology 2024.
  wsinfer-prostate:
    default: resnet34
    inputs:
    - tile
    - slide
    trained_on: Tiles of TCGA-PRAD
    tags:
      resnet34:
        source: hf://kaczmarj/prostate-tumor-resnet34.tcga-prad
        license: unknown
        summary: Prostate tumour, tile by tile.
        sha256: {}
        outside:
          layout: wsinfer
          citation: Kaczmarzyk et al. Open and reusable deep learning for pathology with WSInfer and QuPath.
            npj Precision Oncology 2024.
  wsinfer-colorectal:
    default: resnet50
    inputs:
    - tile
    - slide
    trained_on: Kather100K
    tags:
      resnet50:
        source: hf://kaczmarj/colorectal-tiatoolbox-resnet50.kather100k
        license: cc-by-4.0
        summary: Kinds of colorectal tissue. WSInfer's copy of TIAToolbox's model.
        sha256: {}
        outside:
          layout: wsinfer
          citation: Pocock et al. TIAToolbox as an end-to-end library for advanced tissue image analytics.
            Communications Medicine 2022.
  wsinfer-lymphnode:
    default: resnet50
    inputs:
    - tile
    - slide
    trained_on: PatchCamelyon
    tags:
      resnet50:
        source: hf://kaczmarj/lymphnodes-tiatoolbox-resnet50.patchcamelyon
        license: cc-by-4.0
        summary: Lymph node metastasis. WSInfer's copy of TIAToolbox's model.
        sha256: {}
        outside:
          layout: wsinfer
          citation: Pocock et al. TIAToolbox as an end-to-end library for advanced tissue image analytics.
            Communications Medicine 2022.
  tiatoolbox-lymphnode:
    default: resnet18
    inputs:
    - tile
    - slide
    trained_on: PatchCamelyon
    tags:
      resnet18:
        source: hf://TIACentre/TIAToolbox_pretrained_weights/resnet18-pcam.pth
        license: cc0-1.0
        summary: Lymph node metastasis, tile by tile. The order of its classes is unconfirmed.
        sha256: {}
        outside:
          layout: tiatoolbox
          citation: Pocock et al. TIAToolbox as an end-to-end library for advanced tissue image analytics.
            Communications Medicine 2022.
  tiatoolbox-colorectal:
    default: resnet18
    inputs:
    - tile
    - slide
    trained_on: Kather100K
    tags:
      resnet18:
        source: hf://TIACentre/TIAToolbox_pretrained_weights/resnet18-kather100k.pth
        license: cc-by-4.0
        summary: Nine kinds of colorectal tissue, tile by tile.
        sha256: {}
        outside:
          layout: tiatoolbox
          citation: Pocock et al. TIAToolbox as an end-to-end library for advanced tissue image analytics.
            Communications Medicine 2022.
