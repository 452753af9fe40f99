# To train on real speech, change a task's `corpus`. Delete a task to skip it.
# A setting that is not written here keeps its default; Timbrel's docs/parameters.md lists them all.
project: "timbrel"
seed: 0
device: auto # or cpu, or cuda

tasks:
  attributes:
    corpus: demo
    features: [acoustic, is13] # the search picks one; remove is13 for speed or for commercial use
    data:
      max_unusable: 0.02
    model: # the values of the first trial; the search varies those that `search.space` lists
      depth: 2
      width: 256
      activation: elu
      normalisation: batch
      batch_norm_momentum: 0.1
      dropout: 0.5
      learning_rate: 0.003
      epochs: 40
      seeds: 4
    search:
      trials: 8
      space:
        depth: [2, 3, 4]
        width: [128, 256, 512]
        activation: [relu, elu, gelu]
        normalisation: [batch, layer, none]
        batch_norm_momentum: {low: 0.05, high: 0.3, log: true}
        dropout: {low: 0.2, high: 0.6}
        learning_rate: {low: 0.001, high: 0.006, log: true}
    gate:
      confidence: 0.95
      margin: 0.05
      floor: null

  emotion:
    corpus: demo
    features: [acoustic]
    data:
      max_unusable: 0.02
    model:
      depth: 2
      width: 256
    search:
      trials: 4
      space:
        depth: [1, 2]
        width: [128, 256, 512]
        activation: [relu, elu, gelu]
        dropout: {low: 0.2, high: 0.6}
    gate:
      confidence: 0.95
      margin: 0.05
      floor: null

  speaker:
    corpus: demo
    data:
      max_unusable: 0.02
    model:
      system: adapted-cascade
      mixtures: 64
      relevance: 4
      depth: 4
      width: 128
      false_accept_rate: 0.05
      noise:
        folder: null
    search:
      trials: 8
      space:
        mixtures: [32, 64, 128]
        relevance: {low: 2, high: 16, log: true}
        depth: [2, 4]
        width: [64, 128]
    gate:
      confidence: 0.95
      margin: 0.05
      floor: null
