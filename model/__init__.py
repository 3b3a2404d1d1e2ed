"""What a trained model is. NumPy and onnxruntime; never torch, never the web."""
