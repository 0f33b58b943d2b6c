format_version: 1
models:
  transmil-camelyon16:
    default: pcam
    tags:
      pcam:
        source: weights/transmil-camelyon16.pcam
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 56a5d7aebe906ed1fca1b0f51872c0bb2161903b4702d1fdcdcc08e8453cebba
          config.json: f41ffd7fc73d2bf0c820a62c0441d040d3abc2460ebab583647561af29c468f6
          model.safetensors: 5e123106ca9bf7bda24ad5efda789efb971510e392aee4d45d8d485b0fbf3651
  abmil-camelyon16:
    default: pcam
    tags:
      pcam:
        source: weights/abmil-camelyon16.pcam
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 3be5cbebdb16549c4e36e999227f54dc42a013e341faa12fea0b8035e28c7e86
          config.json: 1c75507ccdec70446b9ff577fce14fcfa5bc07dd06f64fa2efffeb4c82d29819
          model.safetensors: a063e7799a1cec1fabaff9d9e1769cca77f5f9b0cba1e05f10a74005f0ff0570
  dsmil-camelyon16:
    default: pcam
    tags:
      pcam:
        source: weights/dsmil-camelyon16.pcam
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: c1cb4af729fa2917a092eae5e4fe5b92b00f8069c56e0c53b45cd209b5ad751b
          config.json: e7f9f1d55142c13dd834aa7755269c8e88006194f7bf75385bd685877ec2cc0e
          model.safetensors: 1211440da5fe9bf7d2761117a09d1ba8e4ecb14e027fc79a2f933a169017300a
  clam-camelyon16:
    default: pcam
    tags:
      pcam:
        source: weights/clam-camelyon16.pcam
        license: apache-2.0
        summary: Lymph node metastasis. Trained on patches; not validated on whole slides.
        sha256:
          README.md: 902ba995f7eac299de1aefff9af259fc8e44a0cf7bc450a591f3ace80edbf990
          config.json: e4ff1140444baf46abe646dee49934bd43d292ba21b27e43913d6e321c247a78
          model.safetensors: 5a3fa6173d1a6141dbee9b9cc9f01d542221d51c6a001facb1987b5e72204a87
  medclip-chestxray14:
    default: starter
    tags:
      starter:
        source: weights/medclip-chestxray14.starter
        license: apache-2.0
        summary: Chest radiographs, classified and searched by text. Saw very little data.
        sha256:
          README.md: 2fc9d140a7ba7899480eec77a934b9c15c930701d1ebd16a9122d21a7a2e8bf8
          config.json: d947fc9bb45b569af800e4108667c9b8bb1e0594193bcd79d7308447e40c407b
          model.safetensors: bd3d0aebfc3546c7cf85771a6821460c0ec480b34ba9de1362e0c807c1eddc04
