"""Models as one ONNX file, recorded from the code that trains them."""
