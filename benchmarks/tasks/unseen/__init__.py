"""The kinds of task that are only scored. Do not read them or their traces while tuning."""
