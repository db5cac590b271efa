"""Everyday tasks that check themselves, and a runner that scores agents on them."""
