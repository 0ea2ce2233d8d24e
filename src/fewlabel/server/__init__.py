"""The HTTP servers: the labeling page, and the API of `fewlabel serve`."""
