# Divergent ensembles and their baselines. In each preset, `images` is laid over `table`, and `conv`
# over `images`. A null is chosen from the number of training rows.
default:
  table:
    network:
      filters: []
      trunk_units: [64]
      branch_units: [32, 32]
      activation: silu
      masking: 0.5
      dropout: 0
      mc_dropout: 0.1
      take_turns: false
      warp: null
    training:
      epochs: null
      updates: 3000
      batch_size: null
      learning_rate: 0.01
      decay: cosine
      weight_decay: 0.05
      holdout: 0.1
      regression_loss: nll
  images:
    network:
      trunk_units: [384]
      branch_units: [96, 32]
      warp: {shift: 0.03, skew: 0.08, bend: 0.012}
    training:
      updates: 6700
      learning_rate: 0.003
      holdout: 0.05
  conv:
    network:
      filters: [16, 32]
      trunk_units: [192]
      branch_units: [48]
    training:
      batch_size: 128

# The paper gives no sizes, rates or epochs: these are the usual ones for a perceptron on MNIST.
paper:
  table:
    network:
      filters: []
      trunk_units: [200]
      branch_units: [200, 200]
      activation: relu
      masking: 0
      dropout: 0.2
      mc_dropout: 0.2
      take_turns: true
      warp: null
    training:
      epochs: null
      updates: 3000
      batch_size: null
      learning_rate: 0.001
      decay: none
      weight_decay: 0
      holdout: 0.1
      regression_loss: mse
  images:
    training:
      epochs: 6
      holdout: 0.05
  conv:
    network:
      filters: [16, 32]
