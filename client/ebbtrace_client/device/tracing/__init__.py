"""From a torch function to ONNX graphs that hold only what their outputs need.

torch's own exporter reasons about shapes symbolically, and takes a minute over these graphs. Here
the function runs at two sets of sizes, which shows the axes that vary, and its few kinds of
operation are translated one by one. `export` checks the result against the package, at yet others.
"""
