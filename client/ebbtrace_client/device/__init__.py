"""The bundle that follows one learner on their own device, and the export that writes it."""
