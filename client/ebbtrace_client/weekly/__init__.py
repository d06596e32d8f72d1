"""From a teacher's folder of exports to a page for each class, in one command."""
