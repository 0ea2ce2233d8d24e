"""How a model holds up under attacks, corruptions and typos."""
