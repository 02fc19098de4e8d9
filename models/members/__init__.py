"""What learns from the sources beside the network, and the stacking that weighs them."""
