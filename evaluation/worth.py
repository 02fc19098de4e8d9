from evaluation.ablation import ablate

__all__ = ["ablate"]
