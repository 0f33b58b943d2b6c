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
    learned_names: 00000002_ 00000005_ 00000007_ 00000008_ 00000011_ 00000013_ 00000015_ 00000016_ 00000017_
      00000018_ 00000022_ 00000023_ 00000029_ 00000031_ 00000032_ 00000037_ 00000039_ 00000042_ 00000046_
      00000047_ 00000048_ 00000049_ 00000052_ 00000054_ 00000055_ 00000057_ 00000064_ 00000065_ 00000067_
      00000070_ 00000071_ 00000073_ 00000075_ 00000078_ 00000080_ 00000081_ 00000082_ 00000083_ 00000085_
      00000086_ 00000087_ 00000090_ 00000091_ 00000093_ 00000094_ 00000095_ 00000096_ 00000098_ 00000100_
      00000104_ 00000105_ 00000106_ 00000107_ 00000108_ 00000109_ 00000112_ 00000113_ 00000115_ 00000116_
      00000118_ 00000121_ 00000127_ 00000129_ 00000133_ 00000136_ 00000137_ 00000138_ 00000139_ 00000140_
      00000141_ 00000149_ 00000151_ 00000152_ 00000155_ 00000162_ 00000163_ 00000165_ 00000166_ 00000167_
      00000169_ 00000172_ 00000173_ 00000175_ 00000176_ 00000179_ 00000181_ 00000182_ 00000183_ 00000184_
      00000185_ 00000186_ 00000187_ 00000190_ 00000191_ 00000193_ 00000196_ 00000198_ 00000199_ 00000201_
      00000202_ 00000204_ 00000205_ 00000206_ 00000207_ 00000210_ 00000211_ 00000213_ 00000214_ 00000217_
      00000218_ 00000219_ 00000220_ 00000222_ 00000223_ 00000225_ 00000227_ 00000228_ 00000229_ 00000230_
      00000231_ 00000234_ 00000237_ 00000238_ 00000239_ 00000241_ 00000243_ 00000246_ 00000250_ 00000251_
      00000252_ 00000253_ 00000254_ 00000255_ 00000257_ 00000260_ 00000262_ 00000263_ 00000264_ 00000265_
      00000268_ 00000269_ 00000272_ 00000273_ 00000274_ 00000275_ 00000277_ 00000278_ 00000279_ 00000280_
      00000281_ 00000283_ 00000284_ 00000285_ 00000291_ 00000292_ 00000293_ 00000294_ 00000298_ 00000299_
      00000300_ 00000301_ 00000304_ 00000305_ 00000309_ 00000310_ 00000312_ 00000315_ 00000317_ 00000319_
      00000320_ 00000321_ 00000322_ 00000325_ 00000327_ 00000328_ 00000329_ 00000332_ 00000334_ 00000335_
      00000339_ 00000340_ 00000342_ 00000344_ 00000345_ 00000346_ 00000347_ 00000348_ 00000349_ 00000352_
      00000355_ 00000356_ 00000357_ 00000359_ 00000362_ 00000364_ 00000365_ 00000366_ 00000368_ 00000369_
      00000370_ 00000371_ 00000372_ 00000373_ 00000380_ 00000381_ 00000382_ 00000385_ 00000387_ 00000390_
      00000392_ 00000393_ 00000394_ 00000395_ 00000397_ 00000398_ 00000401_ 00000402_ 00000404_ 00000405_
      00000406_ 00000407_ 00000408_ 00000410_ 00000412_ 00000413_ 00000414_ 00000415_ 00000416_ 00000417_
      00000419_ 00000420_ 00000422_ 00000428_ 00000429_ 00000430_ 00000431_ 00000433_ 00000434_ 00000439_
      00000440_ 00000443_ 00000444_ 00000446_ 00000447_ 00000449_ 00000450_ 00000452_ 00000453_ 00000454_
      00000455_ 00000456_ 00000457_ 00000458_ 00000459_ 00000461_ 00000462_ 00000463_ 00000466_ 00000467_
      00000469_ 00000470_ 00000472_ 00000473_ 00000474_ 00000475_ 00000476_ 00000477_ 00000478_ 00000480_
      00000481_ 00000483_ 00000484_ 00000486_ 00000490_ 00000492_ 00000494_ 00000495_ 00000497_ 00000498_
      00000500_ 00000505_ 00000550_ 00000574_ 00000583_ 00000679_ 00000732_ 00000740_ 00000744_ 00000756_
      00000797_ 00000808_ 00000820_ 00000830_ 00000845_ 00000846_ 00000902_ 00000920_ 00001021_ 00001036_
      00001063_ 00001075_ 00001089_ 00001153_ 00001170_ 00001268_ 00001320_ 00001368_ 00001369_ 00001373_
      00001437_ 00001511_ 00001524_ 00001528_ 00001558_ 00001673_ 00001688_ 00001711_ 00001787_ 00001836_
      00001900_ 00001933_ 00001946_ 00001968_ 00001998_ 00002059_ 00002106_ 00002123_ 00002158_ 00002170_
      00002176_ 00002290_ 00002350_ 00002395_ 00002416_ 00002435_ 00002454_ 00002536_ 00002542_ 00002578_
      00002583_ 00002611_ 00002704_ 00002711_ 00002763_ 00002778_ 00002856_ 00002980_ 00002987_ 00003028_
      00003064_ 00003072_ 00003138_ 00003148_ 00003149_ 00003272_ 00003350_ 00003391_ 00003394_ 00003440_
      00003449_ 00003450_ 00003656_ 00003699_ 00003728_ 00003759_ 00003803_ 00003845_ 00003894_ 00003940_
      00003945_ 00003948_ 00003973_ 00004001_ 00004030_ 00004075_ 00004077_ 00004080_ 00004342_ 00004344_
      00004381_ 00004387_ 00004461_ 00004517_ 00004534_ 00004547_ 00004578_ 00004599_ 00004621_ 00004630_
      00004648_ 00004808_ 00004822_ 00004893_ 00004911_ 00004934_ 00004968_ 00004974_ 00004979_ 00004994_
      00005066_ 00005067_ 00005089_ 00005109_ 00005140_ 00005203_ 00005205_ 00005213_ 00005224_ 00005318_
      00005332_ 00005425_ 00005504_ 00005532_ 00005567_ 00005610_ 00005618_ 00005813_ 00005827_ 00005869_
      00005895_ 00005911_ 00005986_ 00006004_ 00006051_ 00006067_ 00006072_ 00006096_ 00006209_ 00006291_
      00006304_ 00006333_ 00006338_ 00006434_ 00006621_ 00006624_ 00006626_ 00006629_ 00006736_ 00006751_
      00006821_ 00006836_ 00006851_ 00006874_ 00006948_ 00007034_ 00007043_ 00007080_ 00007099_ 00007120_
      00007124_ 00007219_ 00007255_ 00007290_ 00007352_ 00007417_ 00007471_ 00007482_ 00007494_ 00007498_
      00007551_ 00007555_ 00007557_ 00007603_ 00007617_ 00007629_ 00007676_ 00007684_ 00007710_ 00007735_
      00007790_ 00007830_ 00007859_ 00007862_ 00007898_ 00008005_ 00008291_ 00008299_ 00008339_ 00008386_
      00008399_ 00008522_ 00008535_ 00008547_ 00008563_ 00008569_ 00008663_ 00008727_ 00008752_ 00008755_
      00008814_ 00008841_ 00008866_ 00008931_ 00008980_ 00009096_ 00009107_ 00009128_ 00009132_ 00009142_
      00009166_ 00009189_ 00009211_ 00009218_ 00009229_ 00009316_ 00009342_ 00009355_ 00009403_ 00009431_
      00009507_ 00009524_ 00009619_ 00009669_ 00009683_ 00009705_ 00009724_ 00009745_ 00009779_ 00009822_
      00009863_ 00009945_ 00009979_ 00010007_ 00010022_ 00010071_ 00010092_ 00010103_ 00010120_ 00010172_
      00010176_ 00010206_ 00010230_ 00010234_ 00010277_ 00010292_ 00010381_ 00010390_ 00010459_ 00010478_
      00010575_ 00010586_ 00010592_ 00010610_ 00010625_ 00010652_ 00010767_ 00010770_ 00010805_ 00010808_
      00010815_ 00010834_ 00010936_ 00010942_ 00010955_ 00010959_ 00011023_ 00011054_ 00011124_ 00011136_
      00011157_ 00011170_ 00011189_ 00011195_ 00011237_ 00011261_ 00011263_ 00011269_ 00011283_ 00011291_
      00011322_ 00011355_ 00011366_ 00011402_ 00011420_ 00011450_ 00011481_ 00011514_ 00011547_ 00011557_
      00011576_ 00011583_ 00011585_ 00011654_ 00011678_ 00011688_ 00011814_ 00011827_ 00011831_ 00011832_
      00011857_ 00011877_ 00011915_ 00011925_ 00011984_ 00012002_ 00012021_ 00012045_ 00012048_ 00012094_
      00012123_ 00012141_ 00012163_ 00012174_ 00012175_ 00012261_ 00012270_ 00012291_ 00012299_ 00012302_
      00012350_ 00012364_ 00012366_ 00012374_ 00012415_ 00012515_ 00012567_ 00012572_ 00012576_ 00012592_
      00012609_ 00012622_ 00012637_ 00012685_ 00012686_ 00012770_ 00012780_ 00012791_ 00012793_ 00012829_
      00012834_ 00012841_ 00012892_ 00012905_ 00012942_ 00012975_ 00013031_ 00013062_ 00013086_ 00013091_
      00013101_ 00013104_ 00013106_ 00013111_ 00013118_ 00013122_ 00013209_ 00013222_ 00013231_ 00013257_
      00013272_ 00013285_ 00013310_ 00013337_ 00013346_ 00013368_ 00013376_ 00013391_ 00013463_ 00013471_
      00013472_ 00013492_ 00013553_ 00013579_ 00013615_ 00013625_ 00013659_ 00013670_ 00013673_ 00013674_
      00013685_ 00013704_ 00013716_ 00013731_ 00013750_ 00013751_ 00013807_ 00013885_ 00013911_ 00013922_
      00013951_ 00013965_ 00013991_ 00013992_ 00013993_ 00014004_ 00014014_ 00014015_ 00014022_ 00014052_
      00014055_ 00014083_ 00014095_ 00014116_ 00014125_ 00014161_ 00014203_ 00014223_ 00014250_ 00014251_
      00014253_ 00014280_ 00014285_ 00014294_ 00014337_ 00014361_ 00014398_ 00014447_ 00014463_ 00014477_
      00014548_ 00014551_ 00014591_ 00014607_ 00014626_ 00014648_ 00014663_ 00014687_ 00014700_ 00014706_
      00014716_ 00014738_ 00014778_ 00014795_ 00014822_ 00014870_ 00014919_ 00014923_ 00014956_ 00014967_
      00014969_ 00014976_ 00014995_ 00014998_ 00015018_ 00015044_ 00015056_ 00015064_ 00015069_ 00015078_
      00015090_ 00015141_ 00015192_ 00015262_ 00015293_ 00015304_ 00015400_ 00015425_ 00015440_ 00015496_
      00015520_ 00015563_ 00015599_ 00015605_ 00015629_ 00015649_ 00015734_ 00015765_ 00015770_ 00015792_
      00015794_ 00015831_ 00015879_ 00015886_ 00015891_ 00015915_ 00016009_ 00016064_ 00016082_ 00016094_
      00016127_ 00016175_ 00016184_ 00016191_ 00016267_ 00016291_ 00016340_ 00016361_ 00016414_ 00016417_
      00016444_ 00016487_ 00016490_ 00016522_ 00016550_ 00016564_ 00016568_ 00016606_ 00016624_ 00016628_
      00016661_ 00016705_ 00016727_ 00016732_ 00016772_ 00016786_ 00016837_ 00016885_ 00016888_ 00016937_
      00016964_ 00016972_ 00016987_ 00016990_ 00017028_ 00017083_ 00017093_ 00017095_ 00017124_ 00017137_
      00017138_ 00017151_ 00017188_ 00017189_ 00017199_ 00017214_ 00017243_ 00017255_ 00017346_ 00017370_
      00017378_ 00017403_ 00017448_ 00017500_ 00017514_ 00017524_ 00017544_ 00017562_ 00017582_ 00017611_
      00017640_ 00017670_ 00017710_ 00017714_ 00017747_ 00017753_ 00017877_ 00017893_ 00017921_ 00017926_
      00017936_ 00017952_ 00017957_ 00017981_ 00017999_ 00018002_ 00018019_ 00018032_ 00018033_ 00018045_
      00018055_ 00018063_ 00018101_ 00018120_ 00018145_ 00018213_ 00018233_ 00018253_ 00018319_ 00018366_
      00018387_ 00018393_ 00018412_ 00018427_ 00018483_ 00018496_ 00018534_ 00018608_ 00018620_ 00018657_
      00018686_ 00018693_ 00018701_ 00018746_ 00018784_ 00018832_ 00018902_ 00018921_ 00018984_ 00018999_
      00019013_ 00019018_ 00019039_ 00019058_ 00019089_ 00019120_ 00019124_ 00019150_ 00019154_ 00019157_
      00019177_ 00019187_ 00019195_ 00019211_ 00019299_ 00019313_ 00019363_ 00019367_ 00019373_ 00019409_
      00019471_ 00019472_ 00019559_ 00019624_ 00019625_ 00019634_ 00019646_ 00019765_ 00019767_ 00019769_
      00019861_ 00019863_ 00019892_ 00019916_ 00019924_ 00019957_ 00020046_ 00020057_ 00020076_ 00020113_
      00020124_ 00020178_ 00020184_ 00020213_ 00020218_ 00020239_ 00020259_ 00020274_ 00020277_ 00020318_
      00020336_ 00020349_ 00020393_ 00020408_ 00020429_ 00020438_ 00020440_ 00020450_ 00020482_ 00020484_
      00020499_ 00020537_ 00020556_ 00020671_ 00020673_ 00020694_ 00020751_ 00020774_ 00020810_ 00020845_
      00020857_ 00020865_ 00021009_ 00021024_ 00021038_ 00021051_ 00021132_ 00021163_ 00021181_ 00021201_
      00021228_ 00021303_ 00021321_ 00021347_ 00021364_ 00021374_ 00021381_ 00021397_ 00021420_ 00021443_
      00021458_ 00021468_ 00021495_ 00021496_ 00021508_ 00021535_ 00021551_ 00021557_ 00021625_ 00021670_
      00021675_ 00021680_ 00021700_ 00021703_ 00021710_ 00021711_ 00021748_ 00021772_ 00021782_ 00021796_
      00021818_ 00021845_ 00021860_ 00021862_ 00021902_ 00021926_ 00021972_ 00022014_ 00022021_ 00022039_
      00022041_ 00022057_ 00022084_ 00022098_ 00022141_ 00022178_ 00022182_ 00022192_ 00022202_ 00022215_
      00022223_ 00022237_ 00022268_ 00022290_ 00022425_ 00022462_ 00022470_ 00022526_ 00022611_ 00022664_
      00022668_ 00022707_ 00022721_ 00022726_ 00022727_ 00022753_ 00022787_ 00022837_ 00022887_ 00022899_
      00022961_ 00022977_ 00023007_ 00023026_ 00023048_ 00023058_ 00023068_ 00023075_ 00023078_ 00023089_
      00023104_ 00023116_ 00023128_ 00023130_ 00023138_ 00023162_ 00023168_ 00023176_ 00023254_ 00023319_
      00023370_ 00023564_ 00023669_ 00024028_ 00024107_ 00024226_ 00024323_ 00024500_ 00024671_ 00024883_
      00024923_ 00025081_ 00025096_ 00025184_ 00025221_ 00025224_ 00025228_ 00025252_ 00025270_ 00025402_
      00025480_ 00025481_ 00025500_ 00025529_ 00025631_ 00025662_ 00025664_ 00025686_ 00025695_ 00025707_
      00025740_ 00025769_ 00025776_ 00025822_ 00025826_ 00025954_ 00025962_ 00026041_ 00026050_ 00026075_
      00026087_ 00026098_ 00026170_ 00026194_ 00026221_ 00026261_ 00026279_ 00026313_ 00026319_ 00026338_
      00026355_ 00026398_ 00026402_ 00026413_ 00026538_ 00026545_ 00026555_ 00026569_ 00026585_ 00026586_
      00026678_ 00026742_ 00026746_ 00026753_ 00026757_ 00026769_ 00026810_ 00026822_ 00026848_ 00026865_
      00026886_ 00026911_ 00026920_ 00026983_ 00027008_ 00027028_ 00027061_ 00027093_ 00027103_ 00027113_
      00027139_ 00027195_ 00027213_ 00027237_ 00027266_ 00027278_ 00027327_ 00027357_ 00027439_ 00027441_
      00027464_ 00027470_ 00027474_ 00027479_ 00027484_ 00027541_ 00027631_ 00027685_ 00027697_ 00027758_
      00027760_ 00027761_ 00027797_ 00027817_ 00027831_ 00027837_ 00027858_ 00027866_ 00027875_ 00027927_
      00027937_ 00028012_ 00028016_ 00028018_ 00028027_ 00028106_ 00028162_ 00028170_ 00028173_ 00028176_
      00028192_ 00028208_ 00028235_ 00028265_ 00028268_ 00028330_ 00028383_ 00028405_ 00028440_ 00028452_
      00028454_ 00028472_ 00028518_ 00028582_ 00028589_ 00028606_ 00028607_ 00028625_ 00028640_ 00028696_
      00028698_ 00028724_ 00028744_ 00028751_ 00028774_ 00028861_ 00028873_ 00028876_ 00028886_ 00028924_
      00028979_ 00028991_ 00029050_ 00029075_ 00029088_ 00029142_ 00029163_ 00029200_ 00029219_ 00029236_
      00029259_ 00029404_ 00029431_ 00029464_ 00029469_ 00029502_ 00029539_ 00029543_ 00029588_ 00029617_
      00029631_ 00029647_ 00029696_ 00029800_ 00029807_ 00029808_ 00029826_ 00029843_ 00029906_ 00029933_
      00029940_ 00030039_ 00030106_ 00030111_ 00030128_ 00030162_ 00030164_ 00030180_ 00030198_ 00030206_
      00030254_ 00030279_ 00030323_ 00030394_ 00030408_ 00030412_ 00030434_ 00030509_ 00030634_ 00030635_
      00030636_ 00030654_ 00030674_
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
