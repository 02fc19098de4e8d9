from evaluation.study import Outcome

__all__ = ["Outcome"]
