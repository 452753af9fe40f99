# Stages depend on fingerprints of the code they run, so this file serves any install of Timbrel.
stages:
  fingerprints:
    cmd: timbrel stage fingerprints
    meta: {timbrel_pipeline: 2} # `timbrel upgrade` keeps this file in step with the installed Timbrel
    always_changed: true
    outs:
      - outputs/fingerprints: {cache: false}

  demo:
    cmd: timbrel stage demo
    deps: [outputs/fingerprints/demo.json]
    outs: [demo]

  prepare:
    foreach: ${tasks}
    do:
      cmd: timbrel stage prepare ${key}
      params: [seed, "tasks.${key}.corpus", "tasks.${key}.data"]
      deps:
        - outputs/fingerprints/${key}/prepare.json
        - ${item.corpus}
        - splits/${key}
      outs:
        - outputs/${key}/development.parquet
        - outputs/${key}/test.parquet
        - outputs/${key}/corpus.json
        - outputs/${key}/findings.json
        - outputs/${key}/outside.json

  validate:
    foreach: ${tasks}
    do:
      cmd: timbrel stage validate ${key}
      params: ["tasks.${key}.data"]
      deps:
        - outputs/fingerprints/${key}/validate.json
        - outputs/${key}/development.parquet
        - outputs/${key}/test.parquet
        - outputs/${key}/corpus.json
        - outputs/${key}/findings.json
      outs: ["outputs/${key}/expectations.json"]

  features:
    foreach: ${tasks}
    do:
      cmd: timbrel stage features ${key}
      deps:
        - outputs/fingerprints/${key}/features.json
        - outputs/${key}/development.parquet
        - outputs/${key}/test.parquet
        - outputs/${key}/expectations.json
      outs:
        - outputs/${key}/features/development
        - outputs/${key}/features/test
        - outputs/${key}/feature-expectations.json

  search:
    foreach: ${tasks}
    do:
      cmd: timbrel stage search ${key}
      params: [project, seed, "tasks.${key}.model", "tasks.${key}.search"]
      deps:
        - outputs/fingerprints/${key}/search.json
        - outputs/${key}/corpus.json
        - outputs/${key}/development.parquet
        - outputs/${key}/features/development
      outs:
        - outputs/${key}/chosen.json
        - outputs/${key}/importance.json
        - outputs/${key}/search-runs.json
        - reports/${key}/importance.csv
      plots:
        - reports/${key}/trials.csv: {x: trial, y: dev_score, template: scatter, title: "${key}: search"}

  train:
    foreach: ${tasks}
    do:
      cmd: timbrel stage train ${key}
      params: [project, seed, "tasks.${key}.model"]
      deps:
        - outputs/fingerprints/${key}/train.json
        - outputs/${key}/corpus.json
        - outputs/${key}/development.parquet
        - outputs/${key}/features/development
        - outputs/${key}/chosen.json
      outs:
        - outputs/${key}/models
        - outputs/${key}/train-run.json
      plots:
        - reports/${key}/curves.csv: {x: step, y: train_loss, title: "${key}: final fit"}

  evaluate:
    foreach: ${tasks}
    do:
      cmd: timbrel stage evaluate ${key}
      deps:
        - outputs/fingerprints/${key}/evaluate.json
        - outputs/${key}/models
        - outputs/${key}/test.parquet
        - outputs/${key}/features/test
      outs:
        - outputs/${key}/evaluation
        - reports/${key}/predictions.csv
        - reports/${key}/tables
      metrics:
        - reports/${key}/metrics.json: {cache: false}

  # DVC cannot see the registry, so this always runs. It adds only what the store lacks.
  publish:
    cmd: timbrel stage publish
    always_changed: true
    params: [tasks]
    deps: [reports]
