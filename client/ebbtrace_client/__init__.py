"""What runs where the logs are: a school's part in a round, and its own fine-tuning."""
