"""What a learner will know at their next lesson: the numbers that people are shown."""
