"""The bundle's graphs, all traced from the model's torch definition.

They fit any number of concepts, and meet by name: `table_x` is a row of `Tables.x` for each
answer, `next_x` is `x` after the answer, and `d_x` is the loss's gradient with respect to `x`.
"""
