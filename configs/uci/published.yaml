# Published figures, as printed. Tables are those of the deep split paper (Sarawgi, Zulfikar,
# Khincha and Maes), which quotes the other authors' methods in turn. Its own NLL is a mean over
# clusters. Lists over clusters follow the order of sets.yaml.

# Tables 10 and 11, of which Table 1 is a part: method -> [RMSE, NLL].
scores:
  boston:
    vi: [4.32 ± 0.29, 2.90 ± 0.07]
    pbp: [3.01 ± 0.18, 2.57 ± 0.09]
    mc_dropout: [2.97 ± 0.85, 2.46 ± 0.25]
    dvi: [null, 2.41 ± 0.02]
    si: [3.45 ± 0.95, 2.71 ± 0.13]
    deep_ensemble: [3.28 ± 1.00, 2.41 ± 0.25]
    anchored: [3.09 ± 0.17, 2.52 ± 0.05]
    deep_split: [2.53 ± 0.15, 2.23 ± 0.04]
  concrete:
    vi: [7.13 ± 0.12, 3.39 ± 0.02]
    pbp: [5.67 ± 0.09, 3.16 ± 0.02]
    mc_dropout: [5.23 ± 0.53, 3.04 ± 0.09]
    dvi: [null, 3.06 ± 0.01]
    si: [5.19 ± 0.44, 3.00 ± 0.08]
    rio: [5.97 ± 0.48, 3.24 ± 0.10]
    deep_ensemble: [6.03 ± 0.58, 3.06 ± 0.18]
    anchored: [4.87 ± 0.11, 2.97 ± 0.02]
    deep_split: [4.40 ± 0.10, 2.85 ± 0.02]
  energy:
    vi: [2.65 ± 0.08, 2.39 ± 0.03]
    pbp: [1.80 ± 0.05, 2.04 ± 0.02]
    mc_dropout: [1.66 ± 0.19, 1.99 ± 0.09]
    dvi: [null, 1.01 ± 0.06]
    si: [1.59 ± 0.27, 1.56 ± 1.24]
    rio: [0.70 ± 0.38, 1.03 ± 0.35]
    deep_ensemble: [2.09 ± 0.29, 1.38 ± 0.22]
    anchored: [0.35 ± 0.01, 0.96 ± 0.13]
    deep_split: [0.41 ± 0.02, 0.28 ± 0.11]
  kin8nm:
    vi: [0.10 ± 0.00, -0.90 ± 0.01]
    pbp: [0.10 ± 0.00, -0.90 ± 0.01]
    mc_dropout: [0.10 ± 0.00, -0.95 ± 0.03]
    dvi: [null, -1.13 ± 0.00]
    deep_ensemble: [0.09 ± 0.00, -1.20 ± 0.02]
    anchored: [0.07 ± 0.00, -1.09 ± 0.01]
    deep_split: [0.19 ± 0.00, -0.20 ± 0.02]
  naval:
    vi: [0.01 ± 0.00, -3.73 ± 0.12]
    pbp: [0.01 ± 0.00, -3.73 ± 0.01]
    mc_dropout: [0.01 ± 0.00, -3.80 ± 0.05]
    dvi: [null, -6.29 ± 0.04]
    si: [0.00 ± 0.00, -6.54 ± 0.09]
    deep_ensemble: [0.00 ± 0.00, -5.63 ± 0.05]
    anchored: [0.00 ± 0.00, -7.17 ± 0.03]
    deep_split: [0.00 ± 0.00, -5.28 ± 0.02]
  power:
    vi: [4.32 ± 0.04, 2.89 ± 0.01]
    pbp: [4.12 ± 0.03, 2.84 ± 0.01]
    mc_dropout: [4.02 ± 0.18, 2.80 ± 0.05]
    dvi: [null, 2.80 ± 0.00]
    rio: [4.05 ± 0.12, 2.81 ± 0.03]
    deep_ensemble: [4.11 ± 0.17, 2.79 ± 0.04]
    anchored: [4.07 ± 0.04, 2.83 ± 0.01]
    deep_split: [4.04 ± 0.05, 2.78 ± 0.01]
  protein:
    vi: [4.84 ± 0.03, 2.99 ± 0.01]
    pbp: [4.73 ± 0.01, 2.97 ± 0.00]
    mc_dropout: [4.36 ± 0.04, 2.89 ± 0.01]
    dvi: [null, 2.85 ± 0.01]
    rio: [4.08 ± 0.06, 2.82 ± 0.01]
    deep_ensemble: [4.71 ± 0.06, 2.83 ± 0.02]
    anchored: [4.36 ± 0.02, 2.89 ± 0.01]
    deep_split: [4.05 ± 0.03, 2.76 ± 0.00]
  wine:
    vi: [0.65 ± 0.01, 0.98 ± 0.01]
    pbp: [0.64 ± 0.01, 0.97 ± 0.01]
    mc_dropout: [0.62 ± 0.04, 0.93 ± 0.06]
    dvi: [null, 0.90 ± 0.01]
    rio: [0.67 ± 0.03, 1.09 ± 0.10]
    deep_ensemble: [0.64 ± 0.04, 0.94 ± 0.12]
    anchored: [0.63 ± 0.01, 0.95 ± 0.01]
    deep_split: [0.60 ± 0.02, 0.89 ± 0.02]
  yacht:
    vi: [6.89 ± 0.67, 3.44 ± 0.16]
    pbp: [1.02 ± 0.05, 1.63 ± 0.02]
    mc_dropout: [1.11 ± 0.38, 1.55 ± 0.12]
    dvi: [null, 0.47 ± 0.03]
    si: [0.97 ± 0.37, 0.225 ± 0.40]
    rio: [1.46 ± 0.49, 1.79 ± 0.88]
    deep_ensemble: [1.58 ± 0.48, 1.18 ± 0.21]
    anchored: [0.57 ± 0.05, 0.37 ± 0.08]
    deep_split: [0.86 ± 0.07, 0.90 ± 0.09]

# Tables 12 and 13: the deep split ensemble by its number of members.
members:
  boston:
    1:
      rmse: 2.76 ± 1.16
      nll: 2.33 ± 0.26
      clusters: [2.29 ± 0.07, 2.33 ± 0.08, 2.37 ± 0.03]
    5:
      rmse: 2.53 ± 0.15
      nll: 2.23 ± 0.04
      clusters: [2.23 ± 0.04, 2.20 ± 0.05, 2.26 ± 0.04]
    10:
      rmse: 2.60 ± 1.31
      nll: 2.25 ± 0.28
      clusters: [2.21 ± 0.03, 2.24 ± 0.03, 2.30 ± 0.05]
  concrete:
    1:
      rmse: 4.52 ± 0.55
      nll: 2.89 ± 0.12
      clusters: [2.87 ± 0.01, 2.89 ± 0.02, 2.91 ± 0.03]
    5:
      rmse: 4.40 ± 0.10
      nll: 2.85 ± 0.02
      clusters: [2.84 ± 0.02, 2.85 ± 0.02, 2.87 ± 0.01]
    10:
      rmse: 4.63 ± 0.57
      nll: 2.87 ± 0.13
      clusters: [2.87 ± 0.03, 2.91 ± 0.04, 2.93 ± 0.02]
  energy:
    1:
      rmse: 0.43 ± 0.06
      nll: 0.31 ± 0.19
      clusters: [0.28 ± 0.20, 0.34 ± 0.18]
    5:
      rmse: 0.41 ± 0.02
      nll: 0.28 ± 0.11
      clusters: [0.26 ± 0.11, 0.30 ± 0.11]
    10:
      rmse: 0.44 ± 0.08
      nll: 0.33 ± 0.25
      clusters: [0.29 ± 0.27, 0.37 ± 0.24]
  kin8nm:
    1:
      rmse: 0.20 ± 0.00
      nll: -0.18 ± 0.03
      clusters: [-0.18 ± 0.03, -0.18 ± 0.03, -0.18 ± 0.03, -0.18 ± 0.03,
                 -0.18 ± 0.03, -0.18 ± 0.03, -0.18 ± 0.02, -0.18 ± 0.02]
    5:
      rmse: 0.19 ± 0.00
      nll: -0.20 ± 0.02
      clusters: [-0.19 ± 0.02, -0.19 ± 0.03, -0.19 ± 0.02, -0.19 ± 0.03,
                 -0.20 ± 0.03, -0.19 ± 0.02, -0.20 ± 0.03, -0.21 ± 0.02]
    10:
      rmse: 0.19 ± 0.00
      nll: -0.20 ± 0.02
      clusters: [-0.20 ± 0.02, -0.20 ± 0.02, -0.20 ± 0.03, -0.20 ± 0.02,
                 -0.20 ± 0.02, -0.20 ± 0.02, -0.20 ± 0.02, -0.21 ± 0.02]
  naval:
    1:
      rmse: 0.00 ± 0.00
      nll: -5.21 ± 0.07
      clusters: [-5.19 ± 0.08, -5.24 ± 0.06]
    5:
      rmse: 0.00 ± 0.00
      nll: -5.28 ± 0.02
      clusters: [-5.25 ± 0.02, -5.31 ± 0.02]
    10:
      rmse: 0.00 ± 0.00
      nll: -5.26 ± 0.03
      clusters: [-5.23 ± 0.04, -5.29 ± 0.02]
  power:
    1:
      rmse: 4.06 ± 0.25
      nll: 2.80 ± 0.05
      clusters: [2.80 ± 0.06, 2.81 ± 0.05]
    5:
      rmse: 4.04 ± 0.05
      nll: 2.78 ± 0.01
      clusters: [2.79 ± 0.01, 2.80 ± 0.01]
    10:
      rmse: 4.07 ± 0.26
      nll: 2.83 ± 0.06
      clusters: [2.83 ± 0.07, 2.84 ± 0.05]
  protein:
    1:
      rmse: 4.14 ± 0.03
      nll: 2.79 ± 0.01
      clusters: [2.73 ± 0.01, 2.83 ± 0.00, 2.83 ± 0.00]
    5:
      rmse: 4.05 ± 0.03
      nll: 2.76 ± 0.00
      clusters: [2.68 ± 0.01, 2.80 ± 0.00, 2.81 ± 0.00]
    10:
      rmse: 4.09 ± 0.04
      nll: 2.80 ± 0.02
      clusters: [2.72 ± 0.02, 2.84 ± 0.01, 2.86 ± 0.02]
  wine:
    1:
      rmse: 0.63 ± 0.12
      nll: 0.95 ± 0.17
      clusters: [0.95 ± 0.05, 0.99 ± 0.08, 0.94 ± 0.04, 0.94 ± 0.05, 0.95 ± 0.07]
    5:
      rmse: 0.60 ± 0.02
      nll: 0.89 ± 0.02
      clusters: [0.91 ± 0.03, 0.92 ± 0.01, 0.91 ± 0.02, 0.90 ± 0.04, 0.91 ± 0.01]
    10:
      rmse: 0.60 ± 0.05
      nll: 0.92 ± 0.10
      clusters: [0.94 ± 0.03, 0.92 ± 0.08, 0.91 ± 0.08, 0.94 ± 0.03, 0.91 ± 0.08]
  yacht:
    1:
      rmse: 0.89 ± 0.41
      nll: 0.93 ± 0.25
      clusters: [1.48 ± 0.20, 0.39 ± 0.10]
    5:
      rmse: 0.86 ± 0.07
      nll: 0.90 ± 0.09
      clusters: [1.45 ± 0.10, 0.36 ± 0.09]
    10:
      rmse: 0.90 ± 0.46
      nll: 0.93 ± 0.20
      clusters: [1.49 ± 0.12, 0.38 ± 0.08]

# The baselines per input cluster. `auto` is Table 14, which repeats Table 2 to within 0.02, and
# `expert` is Table 3.
per_cluster:
  auto:
    boston:
      depc: {rmse: 5.11 ± 1.06, clusters: [2.91 ± 0.16, 2.82 ± 0.16, 3.29 ± 0.10]}
      aepc: {rmse: 4.93 ± 1.03, clusters: [3.87 ± 0.82, 3.99 ± 0.94, 4.23 ± 1.06]}
    concrete:
      depc: {rmse: 10.22 ± 0.82, clusters: [3.77 ± 0.05, 3.79 ± 0.10, 3.81 ± 0.05]}
      aepc: {rmse: 10.40 ± 0.93, clusters: [5.75 ± 0.61, 5.68 ± 0.60, 5.83 ± 0.61]}
    power:
      depc: {rmse: 7.51 ± 0.20, clusters: [3.90 ± 0.09, 3.61 ± 0.02]}
      aepc: {rmse: 7.53 ± 0.18, clusters: [4.20 ± 0.09, 4.18 ± 0.09]}
    protein:
      depc: {rmse: 5.04 ± 0.01, clusters: [3.83 ± 0.10, 3.04 ± 0.00, 3.06 ± 0.00]}
      aepc: {rmse: 5.00 ± 0.02, clusters: [3.04 ± 0.00, 3.05 ± 0.00, 3.05 ± 0.00]}
    wine:
      depc:
        rmse: 0.67 ± 0.05
        clusters: [1.02 ± 0.07, 1.01 ± 0.06, 1.01 ± 0.06, 1.01 ± 0.06, 0.99 ± 0.07]
      aepc:
        rmse: 0.69 ± 0.04
        clusters: [1.08 ± 0.10, 1.08 ± 0.09, 1.08 ± 0.09, 1.09 ± 0.09, 1.09 ± 0.09]
  expert:
    power:
      depc: {rmse: 4.90 ± 0.23, clusters: [2.99 ± 0.04, 3.13 ± 0.03]}
      aepc: {rmse: 4.91 ± 0.22, clusters: [3.08 ± 0.07, 3.08 ± 0.07]}
      deep_split: {rmse: 4.07 ± 0.04, clusters: [2.81 ± 0.05, 2.83 ± 0.05]}
    wine:
      depc: {rmse: 0.64 ± 0.04, clusters: [0.94 ± 0.06, 0.96 ± 0.06, 0.94 ± 0.07]}
      aepc: {rmse: 0.66 ± 0.05, clusters: [1.02 ± 0.09, 1.03 ± 0.09, 1.03 ± 0.09]}
      deep_split: {rmse: 0.59 ± 0.02, clusters: [0.88 ± 0.02, 0.89 ± 0.03, 0.90 ± 0.04]}

# The best figures we know of for methods trained on the set alone (Hamiltonian Monte Carlo,
# Wasserstein boosting, deterministic VI, deep GPs, anchored and dropout networks). Several are
# second-hand, and their splits are unchecked.
records:
  boston: {rmse: 2.63, nll: 2.27}
  concrete: {rmse: 4.12, nll: 2.72}
  energy: {rmse: 0.35, nll: 0.53}
  kin8nm: {rmse: 0.06, nll: -1.35}
  naval: {rmse: 0.00, nll: -7.31}
  power: {rmse: 3.19, nll: 2.60}
  protein: {rmse: 3.85, nll: 2.70}
  wine: {rmse: 0.61, nll: 0.90}
  yacht: {rmse: 0.48, nll: 0.16}
