"""The graphs with which a device works out its own part of a round, for one federation.

They hold no learned value. A runtime follows a task's `Program`, and only passes values on by
name: an output `next_x` is `x` for the next segment of answers, and outputs `sum_x` are added up.
"""
