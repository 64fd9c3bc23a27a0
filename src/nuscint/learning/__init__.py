"""Training and storing networks. Knows no physics."""
