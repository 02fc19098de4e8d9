"""Layers under the names that `.keras` files of formats 1 and 2 give them.

Keras finds a layer's weights by its class's name, so each needs a class of that name.
"""

from typing import Any

from models.layers import register
from models.networks.branches import FineFeatures, StackedFineFeatures
from models.networks.source_layers import SourceDropout


@register
class HideSources(SourceDropout):
    pass


@register
class Detail(FineFeatures):
    def __init__(self, **config: Any) -> None:
        super().__init__(**{"bins": config.pop("ramps", None)} | config)


@register
class StackedDetail(Detail, StackedFineFeatures):
    pass
