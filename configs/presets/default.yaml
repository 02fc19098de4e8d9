# One rule for every data set. A null is chosen from the size of the data (models/sizing.py).
usual:
  network:
    branch_units: null
    hidden_units: null
    lstm_units: 8
    sequence_units: []
    fusion_units: [64, 64]
    activation: silu
    batch_norm: false
    dropout: 0
    head_l2: 0
    source_dropout: null
    bins: null
    jitter: 0
  training:
    epochs: null
    rounds: null
    batch_size: null
    learning_rate: 0.01
    decay: cosine
    weight_decay: 0.02
    beta2: 0.99
    averaging: 0.03
    beta: 0.4
    holdout: null
    same_holdout: false
    stop_together: true
    tolerance: 1
    checks: 25
  anchored:
    hidden_units: 50
    noise_variance: null
    bias_variance: 20
    epochs: null
    batch_size: null
    learning_rate: 0.05
    decay: null
    holdout: null
    pull_per_batch: false
  recalibrate: true
  pca: {}
  cross_fit_pca: true
  linear: true
  log_tails: true

# Laid over the above, for few rows of many values each.
few_rows:
  network:
    source_dropout: 0.15
    bins: 0
    jitter: 0.4
  training:
    rounds: 1
    learning_rate: 0.005
    tolerance: 0
    beta: 0.5
    weight_decay: 0.5
    averaging: 0.02
  cross_fit_pca: false
  pca: {acoustic: 21}
