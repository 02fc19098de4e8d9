"""Pretrained speech and text models. PyTorch is imported only when one has work to do."""
