# Every setting of this workspace. docs/reference.md in the spanflow repository lists the keys.
format: 1

# What `spanflow run` and `dvc repro` run. Run any other experiment by name: `spanflow run NAME`.
default_experiments: [indicwg, slang-sample]

# A folder with copies of the public files, tried before their addresses. SPANFLOW_MIRROR overrides it.
mirror: ../shared/data

recipes:
  default:  # the encoder reads each sentence once, and small layers learn on its cached states
    encoder: xlm-r
    frozen:
      states: int8  # of the form that the model ships in, which is also the quicker to run
      fine_tune: never  # whether the encoder then learns too: always or never
    head: {kind: auto}  # a CRF, or the span head if the training spans nest, overlap or have gaps
    training: {epochs: 8, batch_size: 8, learning_rate: 2e-3, weight_decay: 0.05, keep_last: 1}

  student:  # no transformer: convolutions over the encoder's input embeddings, for an experiment with `distil`
    encoder: xlm-r
    frozen: {layers: [0], members: 1, width: 128, context: [1, 1, 2, 3], spelling: 32, dropout: 0.15}
    head: {kind: auto}
    training: {epochs: 8, batch_size: 32, learning_rate: 4e-3, weight_decay: 0.05, keep_last: 1}

  minilm:  # a small encoder, fine-tuned whole
    encoder: minilm
    decoder: viterbi
    training: {epochs: 10, batch_size: 8, learning_rate: 1e-4, schedule: linear, warmup: 0.1, patience: 3}

  quick:  # MiniLM's upper layers blur the words of a sentence together; without them it learns sooner, at half the cost
    encoder: minilm
    decoder: viterbi
    training: {layers: 6, head_rate_factor: 30, epochs: 5, batch_size: 8, learning_rate: 1e-4, patience: null}

  hi-semflow:  # Ravikiran et al. 2026, section 4.3
    encoder: muril
    decoder: argmax
    subwords: {max_length: 128}
    head:
      kind: flow
      generators: 8
      strength_min: 0.1
      strength_max: 0.5
      exponential: taylor
      regularisation: 0.1
      orthogonality: 0.01
      temporal: 0.01
    training:
      epochs: 10
      batch_size: 32
      learning_rate: 2e-5
      weight_decay: 0.01
      schedule: constant
      warmup: 0
      clip_norm: 1.0
      patience: 3  # the paper stops early but gives no patience
      select_metric: macro_f1
      select_decoder: argmax

  horizon:  # Dhamecha et al. 2025, Table 1; where it is silent, the defaults of Hugging Face's Trainer
    encoder: muril
    decoder: argmax
    subwords: {max_length: 512}
    training:
      epochs: 20
      batch_size: 8
      learning_rate: 3e-5
      weight_decay: 0.01
      schedule: linear
      warmup: 0
      class_weights: inverse_frequency
      patience: null
      select_metric: exact_match
      select_decoder: argmax

# An experiment is a dataset, a recipe and any keys of the recipe that it changes.
experiments:
  indicwg:
    dataset: indicwg
    recipe: default
    training: {select_metric: exact_match, patience: null}
    promotion: {floors: {exact_match: 0.25}}
  indicwg-best:  # `trained-head`, which leads the `record` sweep: syntax first, then the default, then fine-tuning
    dataset: indicwg
    recipe: default
    augment: {use: first, labels: syntax, sentences: 9000}
    frozen: {first_phase: encoder, fine_tune: always}
    head: {kind: crf}
    training: {select_metric: exact_match, patience: null, precision: bfloat16}
    promotion: {floors: {exact_match: 0.35}}
  indicwg-fast:  # the lower half of indicwg-best, taught by the whole of it
    dataset: indicwg
    recipe: quick
    encoder: xlm-r
    distil: {teacher: indicwg-best, sources: [ltrc, hiner], start: teacher, temperature: 2, precision: bfloat16}
    training: {layers: 4, first_phase_epochs: 3, epochs: 2, batch_size: 16, keep_last: 1, precision: bfloat16}
    promotion: {floors: {exact_match: 0.35}}
  slang-sample: {dataset: slang-sample, recipe: default}
  grouping-sample: {dataset: grouping-sample, recipe: default}
  hislang: {dataset: hislang, recipe: hi-semflow}
  parseme: {dataset: parseme, recipe: default}
  parseme-en: {dataset: parseme-en, recipe: default}
  danplus: {dataset: danplus, recipe: default}
  nepsa: {dataset: nepsa, recipe: default}
  hiner: {dataset: hiner, recipe: default}
  ltrc-chunks: {dataset: ltrc, recipe: default}

# A version becomes champion if it clears the floors on dev and beats the champion on sentences new to both.
promotion:
  floors: {span_f1: 0.1}
  confidence: 0.9

# Each check is an error, which stops the run before training, a warning, or off. A dataset may have its own block.
validation:
  grades: {leaks: error, empty_splits: error, sentence_length: warning, label_share: warning}

datasets:
  slang-sample:
    train: sample:slang/train.conll
    dev: sample:slang/dev.conll
    test: sample:slang/test.conll
    credit: Bundled with spanflow. Model-written and model-labelled; scores on it are not HiSlang scores.
  grouping-sample:
    train: sample:grouping/train.csv
    dev: sample:grouping/dev.csv
    test: sample:grouping/test.csv
    metric: exact_match
    credit: Bundled with spanflow. Model-written and model-labelled; scores on it are not IndicWG scores.
  hislang:
    files: sources/hislang
    metric: macro_f1
    credit: HiSlang-4.9k, by Tiwari, Gupta, Ravikiran and Saluja, 2025.
    licence: The terms that its authors give with it.
    how_to_get: HiSlang-4.9k is given out by its authors on request; docs/data.md says how to ask.
  indicwg: &indicwg
    metric: exact_match
    credit: BHASHA 2025 task 2 (IndicWG), by the task's organisers; copy from Team Horizon's repository.
    licence: None stated.
    train: &indicwg-train
      path: indicwg/train.csv
      url: https://raw.githubusercontent.com/manavdhamecha77/IndicWG2025/b5bcbeb037ab2410bfaa2b6f29ecb813cab08a20/GOOGLE-MURIL/train.csv
      sha256: f7347050eafbfad9e917450182a715081fca42d238787c79cb3753c351fb3718
    dev: &indicwg-dev
      path: indicwg/dev.csv
      url: https://raw.githubusercontent.com/manavdhamecha77/IndicWG2025/b5bcbeb037ab2410bfaa2b6f29ecb813cab08a20/GOOGLE-MURIL/dev.csv
      sha256: f806cc7401c681001d6edcb4fb36ef01127162b6ca3cb773f721a891c122cc6c
    test:
      path: indicwg/test.csv
      url: https://raw.githubusercontent.com/manavdhamecha77/IndicWG2025/b5bcbeb037ab2410bfaa2b6f29ecb813cab08a20/GOOGLE-MURIL/test.csv
      sha256: b7587fd38c1b2cd754da343961ab929965d9585e48065dbca00b5a466db31411
  indicwg-pooled:  # for a final fit on train and dev together; what is left for dev is too little to choose by
    <<: *indicwg
    train: [*indicwg-train, *indicwg-dev]
    dev: []
    split: {dev: 0.02}
  parseme:
    credit: PARSEME 1.1 Hindi verbal multiword expressions, annotated by Archna Bhatia.
    licence: CC BY-NC-SA 4.0, which forbids commercial use.
    train:
      path: parseme-hi/train.cupt
      url: https://raw.githubusercontent.com/shivaat/VMWE-Identification/16e18c6f1772a1d91b3d93130dc890de9bf561e2/DATA/HI/train.cupt
      sha256: 60320965072a2f3727313abd5ec8341193894113059aa1171f811c00bee34f6f
  parseme-en:
    credit: PARSEME 1.1 English verbal multiword expressions, by Bonial, Geeraert, McCrae, Schneider, Somers and Walsh.
    licence: The labels CC BY 4.0, and the text CC BY-SA.
    train:
      path: parseme-en/train.cupt
      url: https://raw.githubusercontent.com/shivaat/VMWE-Identification/16e18c6f1772a1d91b3d93130dc890de9bf561e2/DATA/EN/train.cupt
      sha256: b4c4b02d925932e0c35a572054dae4bf4bd4c0e17a394619c61934efd5a6d250
    test:
      path: parseme-en/test.cupt
      url: https://raw.githubusercontent.com/shivaat/VMWE-Identification/16e18c6f1772a1d91b3d93130dc890de9bf561e2/DATA/EN/test.cupt
      sha256: 56ce4709b1b8cebadf20dcf7f2abdeedc36928737cb28c626b45eaf46782eaf2
  danplus:
    credit: DaN+ Danish news with nested entities, by Plank, Nørgaard Jensen and van der Goot 2020.
    licence: MIT, by its repository. The text is that of UD Danish-DDT, under its own terms.
    read: {repair: begin}  # nine of its spans start with I
    train:
      path: danplus/da_news_train.tsv
      url: https://raw.githubusercontent.com/bplank/DaNplus/7654af4f57154a01cc7fdf2cb5d0868834967656/data/da_news_train.tsv
      sha256: c95c01ed36abe931fcd7897a9020858de099e3c4c19e5502db03f79a8e9a68c7
    dev:
      path: danplus/da_news_dev.tsv
      url: https://raw.githubusercontent.com/bplank/DaNplus/7654af4f57154a01cc7fdf2cb5d0868834967656/data/da_news_dev.tsv
      sha256: 4da6370f5280c6269b9d643e34157c9f1bb740e40d29d5e41c33013eda180c15
    test:
      path: danplus/da_news_test.tsv
      url: https://raw.githubusercontent.com/bplank/DaNplus/7654af4f57154a01cc7fdf2cb5d0868834967656/data/da_news_test.tsv
      sha256: 32100b22ed13bab9b3fb351161c1fdaed23697d6e0f4d255f171d19a45e5da13
  nepsa:
    credit: NepSA, Nepali YouTube comments with abuse and its targets, by Singh, Timilsina, Bal and Joshi 2020.
    licence: MIT.
    train:
      path: nepsa/total.conll
      url: https://raw.githubusercontent.com/oya163/nepali-sentiment-analysis/da275544b7491c7c407fc5d4f22b5c96dc9cc062/data/conll/total.conll
      sha256: f3f412b9b73f93588331fa6381ce924fb3ae4b876cef52f5e684be8cefc182fb
  hiner:
    credit: The validation part of HiNER, by Murthy et al. 2022, CFILT, IIT Bombay.
    licence: CC BY-SA 4.0.
    train:
      path: hiner/validation.conll
      url: https://raw.githubusercontent.com/cfiltnlp/HiNER/5e12e796a7a4b7b8880b2e876adb27894501a8e9/data/collapsed/validation.conll
      sha256: 9b8f162a254dc389b3eb051b7eee6419e3ef7dff5dc8695942caf97e2803d3b7
  ltrc:
    credit: Hindi shallow parsing data, by Mishra, Mujadia and Sharma 2024, LTRC, IIIT Hyderabad.
    licence: None stated; citation requested.
    train:
      - path: ltrc-hindi/hindi-news-dev.txt
        url: https://raw.githubusercontent.com/ltrc/shallow_parsing_in_indian_languages/d0cefb22440b3b7187d43788ec20a120a87cc57c/data/Hindi/hindi-news-dev.txt
        sha256: 96d24de45ff897497930230c0642916ea5e88a32927ec773d0fb16a01196387e
      - path: ltrc-hindi/hindi-news-test.txt
        url: https://raw.githubusercontent.com/ltrc/shallow_parsing_in_indian_languages/d0cefb22440b3b7187d43788ec20a120a87cc57c/data/Hindi/hindi-news-test.txt
        sha256: d1a62cd8cefcc921765cc4bc9f03f4288801333e6f3f59a5522a2c93cb41568f
      - path: ltrc-hindi/hindi-tourism-test.txt
        url: https://raw.githubusercontent.com/ltrc/shallow_parsing_in_indian_languages/d0cefb22440b3b7187d43788ec20a120a87cc57c/data/Hindi/hindi-tourism-test.txt
        sha256: c9146f864710a81ca84cbc478e22e70f95b2af88d8b24d85eca01288a33b811e
      - path: ltrc-hindi/hindi-entertainment-test.txt
        url: https://raw.githubusercontent.com/ltrc/shallow_parsing_in_indian_languages/d0cefb22440b3b7187d43788ec20a120a87cc57c/data/Hindi/hindi-entertainment-test.txt
        sha256: 265637c0feb6306621471905f32a392e6330f25db62632585fe6d9341fc26c2e
      - path: ltrc-hindi/hindi-agriculture-test.txt
        url: https://raw.githubusercontent.com/ltrc/shallow_parsing_in_indian_languages/d0cefb22440b3b7187d43788ec20a120a87cc57c/data/Hindi/hindi-agriculture-test.txt
        sha256: af73a35e4e97c23724c52bf5f1253514c9eed87cbfaee41db7089547a9204c82

# A sweep runs its base experiment, changed by `set`, at every point of the grid and every seed.
# The first value of each axis is the baseline that the others are tested against.
sweeps:
  encoders:  # flow paper, Tables 1 and 2
    base: hislang
    set: {recipe: hi-semflow}
    grid:
      encoder: &six [muril, indicbert-v2, xlm-r, mbert, bert, indicbert]
      head.kind: [softmax, flow]
  generators:  # Table 3
    base: hislang
    set: &flow {recipe: hi-semflow, head.kind: flow}
    grid:
      encoder: *six
      head.generators: [8, 2, 4, 16, 32]
  curriculum:  # Table 4
    base: hislang
    set: *flow
    grid:
      encoder: *six
      curriculum:
        medium: {head.strength_min: 0.1, head.strength_max: 0.5}
        weak: {head.strength_min: 0.05, head.strength_max: 0.3}
        strong: {head.strength_min: 0.2, head.strength_max: 0.7}
        very-strong: {head.strength_min: 0.3, head.strength_max: 0.9}
  constraints:  # Tables 5 and 7
    base: hislang
    set: {recipe: hi-semflow}
    grid:
      encoder: *six
      head.kind: [softmax, flow]
      decoder: [argmax, bio_mask]
  freezing:  # Table 6
    base: hislang
    set: {recipe: hi-semflow, head.kind: flow, training.epochs: 50, training.patience: null}
    grid:
      encoder: *six
      head.freeze_after: [null, 10, 20, 30, 40]
  regularisers:  # Table 11
    base: hislang
    set: *flow
    grid:
      encoder: [muril, indicbert-v2, mbert]
      regularisers:
        all: {}
        no-magnitude: {head.magnitude: 0}
        no-orthogonality: {head.orthogonality: 0}
        no-temporal: {head.temporal: 0}
  grouping:  # grouping paper, Table 3 and section 6.3
    base: indicwg
    set: {recipe: horizon}
    grid:
      encoder: [muril, xlm-r, indicbert-v2]
      method:
        plain: {training.class_weights: none}
        class-weights: {training.class_weights: inverse_frequency}
        rules-mixed: {augment.use: mixed}
        rules-first: {augment.use: first}
        rules-alone: {augment.use: alone}
  heads:  # flow against the CRF that it is meant to replace
    base: parseme
    set: {recipe: quick}
    seeds: [1, 2, 3, 4, 5]
    grid:
      head.kind: [softmax, flow, crf]
      decoder: [viterbi, argmax, bio_mask]
  frozen-heads:  # the same question on cached states
    base: parseme
    set: {recipe: default, frozen.states: float32, frozen.fine_tune: never}
    seeds: &twenty [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
    grid: &heads
      encoder: [xlm-r, mbert]
      head.kind: [softmax, flow, crf]
      decoder: [viterbi, argmax, bio_mask]
  frozen-heads-alone:  # without the context layers and spelling features, which may do flow's work
    base: parseme
    set: {recipe: default, frozen.states: float32, frozen.fine_tune: never, frozen.context: [], frozen.spelling: 0}
    seeds: *twenty
    grid: *heads
  flow-with-little-data:  # whether any setting makes flow useful
    base: parseme
    set: {recipe: default, frozen.states: float32, frozen.fine_tune: never, train_sentences: 100, training.epochs: 16}
    seeds: &ten [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    grid:
      head:
        softmax: {head.kind: softmax}
        published: {head.kind: flow}
        unregularised: {head.kind: flow, head.regularisation: 0}
        weak: {head.kind: flow, head.regularisation: 0, head.strength_min: 0.05, head.strength_max: 0.2}
        both-ways: {head.kind: flow, head.regularisation: 0, head.bidirectional: true}
        crf: {head.kind: crf}
  screening:  # ideas for a better word grouper, cross-validated over train and dev
    base: indicwg
    set: {recipe: quick, training.epochs: 4}
    folds: 5
    seeds: [1]
    grid:
      idea:
        plain: {}
        syntax-first: {augment.use: first, augment.labels: syntax, augment.sentences: 2000}
        smoothing: {training.label_smoothing: 0.1}
        crf: {head.kind: crf}
        averaging: {training.schedule: constant, training.keep_last: 3}
        layer-rates: {training.learning_rate: 2e-4, training.layer_rate_decay: 0.8}
        flow: {head.kind: flow}
        longer: {training.epochs: 8}
  confirmation:  # whether the leading ideas of `screening` help XLM-R too
    base: indicwg
    set:
      recipe: quick
      encoder: xlm-r
      training: {layers: null, epochs: 4, learning_rate: 5e-5, precision: bfloat16, select_metric: span_f1, patience: 3}
    folds: 5
    seeds: [1]
    grid:
      idea:
        plain: {}
        both:
          <<: &syntax {augment.use: first, augment.labels: syntax, augment.sentences: 2000}
          training: {schedule: constant, keep_last: 3}
  record:  # the best word grouper that XLM-R can give
    base: indicwg
    set: {encoder: xlm-r, training.precision: bfloat16}
    folds: 5
    seeds: [1]
    grid:
      idea:
        frozen: {frozen.states: float32, frozen.fine_tune: never, head.kind: crf}
        horizon: {recipe: horizon}
        syntax-first: &taught
          <<: *syntax
          augment.sentences: 9000
          head.kind: crf
          frozen.first_phase: encoder
          frozen.states: float32
          frozen.fine_tune: never
        more-members: {<<: *taught, frozen.members: 8}
        more-dropout: {<<: *taught, frozen.dropout: 0.5}
        less-data: {<<: *taught, train_sentences: 440}
        trained-head: {<<: *taught, frozen.fine_tune: always}
        half-trained-head: {<<: *taught, frozen.fine_tune: always, frozen.fine_tune_rate: 5e-5, training.epochs: 2}

# Running unattended. `spanflow deploy` gives the deployments to a Prefect server; docs/operations.md says how.
operations:
  retries: 3  # for a server that is down; bad data is never tried again
  retry_seconds: 10
  # exchange: s3://spanflow/exchange  # where a sweep on a Dask cluster passes its data and results
  deployments:
    retrain: {kind: retrain, cron: "0 2 * * *", timezone: UTC}
    # heads: {kind: sweep, sweep: heads, cron: "0 4 * * 6"}
    # inbox: {kind: tag, model: slang-sample, source: s3://spanflow/inbox, target: s3://spanflow/tagged, cron: "*/15 * * * *"}
