"""The kinds of task that may be read and tuned on."""
