# Settings that were published set by set. `--preset paper` lays them over presets/paper.yaml;
# the default preset never reads this file.

# Table 8 of the deep split paper. The deep ensembles, whole and per cluster, get its epochs and
# batches, but keep the preset's learning rate.
training:
  boston: {learning_rate: 0.1, epochs: 1000, batch_size: 100}
  concrete: {learning_rate: 0.01, epochs: 1500, batch_size: 32}
  energy: {learning_rate: 0.01, epochs: 1500, batch_size: 16}
  kin8nm: {learning_rate: 0.1, epochs: 1000, batch_size: 100}
  naval: {learning_rate: 0.01, epochs: 1500, batch_size: 32}
  power: {learning_rate: 0.01, epochs: 2500, batch_size: 256}
  protein: {learning_rate: 0.01, epochs: 4000, batch_size: 1024}
  wine: {learning_rate: 0.1, epochs: 1000, batch_size: 100}
  yacht: {learning_rate: 0.01, epochs: 1500, batch_size: 8}

network:
  protein: {hidden_units: 100}

# Pearce et al.'s, from github.com/TeaPearce/Bayesian_NN_Ensembles (regression/hyperparams.py).
anchored:
  boston:
    {noise_variance: 0.06, bias_variance: 10,
     epochs: 3000, learning_rate: 0.05, decay: 0.995, batch_size: 64}
  concrete:
    {noise_variance: 0.05, bias_variance: 40,
     epochs: 2000, learning_rate: 0.05, decay: 0.997, batch_size: 64}
  energy:
    {noise_variance: 1.0e-7, bias_variance: 12,
     epochs: 2000, learning_rate: 0.05, decay: 0.997, batch_size: 64}
  kin8nm:
    {noise_variance: 0.02, bias_variance: 40,
     epochs: 2000, learning_rate: 0.1, decay: 0.998, batch_size: 256}
  naval:
    {noise_variance: 1.0e-7, bias_variance: 200,
     epochs: 1000, learning_rate: 0.1, decay: 0.997, batch_size: 256}
  power:
    {noise_variance: 0.05, bias_variance: 4,
     epochs: 1000, learning_rate: 0.2, decay: 0.995, batch_size: 256}
  protein:
    {noise_variance: 0.5, bias_variance: 50, hidden_units: 100,
     epochs: 3000, learning_rate: 0.1, decay: 0.995, batch_size: 8192}
  wine:
    {noise_variance: 0.5, bias_variance: 20,
     epochs: 500, learning_rate: 0.05, decay: 0.997, batch_size: 64}
  yacht:
    {noise_variance: 1.0e-7, bias_variance: 15,
     epochs: 3000, learning_rate: 0.05, decay: 0.997, batch_size: 64}
