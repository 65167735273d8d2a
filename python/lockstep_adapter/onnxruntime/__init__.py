"""ONNX Runtime's CPU provider as a target."""
