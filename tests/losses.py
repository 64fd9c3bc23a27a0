"""In a module of its own, so that a spawned process can import it."""


def squared_error(network, batch):
    return (network(batch[0])[:, 0] - batch[1]).square().mean()
