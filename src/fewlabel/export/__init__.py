"""A model as one ONNX graph, with a script that runs it."""
