"""A trained model as int8 ONNX, for fast tagging on a CPU."""
