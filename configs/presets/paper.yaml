# Sarawgi et al.'s networks. Rates, epochs and batches differ by UCI set (configs/uci/); those
# here serve any other table. The best epoch is picked on held-out training rows.
usual:
  network:
    branch_units: []
    hidden_units: 50
    lstm_units: 16
    sequence_units: [16, 8]
    fusion_units: []
    activation: relu
    batch_norm: false
    dropout: 0
    head_l2: 0
    source_dropout: 0
    bins: 0
    jitter: 0
  training:
    epochs: 1000
    rounds: 1
    batch_size: 100
    learning_rate: 0.01
    decay: none
    weight_decay: 0
    beta2: 0.999
    averaging: 0
    beta: null
    holdout: 0.1
    same_holdout: false
    stop_together: false
    tolerance: 0
    checks: 200
  anchored:
    hidden_units: 50
    noise_variance: 0.06
    bias_variance: 10
    epochs: 3000
    batch_size: 64
    learning_rate: 0.05
    decay: 0.995
    holdout: 0
    pull_per_batch: true
  recalibrate: false
  pca: {}
  cross_fit_pca: false
  linear: false
  log_tails: false

# Laid over the above: the speech network of Figure 7 and Table 9, which gives no epochs.
few_rows:
  network:
    branch_units: [24, 16, 16, 8]
    hidden_units: null
    batch_norm: true
    dropout: 0.2
    head_l2: 0.01
  training:
    epochs: 400
    batch_size: 8
    learning_rate: 0.001
    holdout: 0.2
    same_holdout: true
    checks: null
  pca: {acoustic: 21}
