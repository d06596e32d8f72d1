"""The models that ours is compared with. BKT is in `ebbtrace.bkt`, since the audit needs it too."""
