"""The models that ours is compared with. BKT is in `ebbtrace.analysis`, as the audit needs it."""
