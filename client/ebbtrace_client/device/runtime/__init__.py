"""The Python runtime. `export` joins these modules into the one file that an app copies."""
