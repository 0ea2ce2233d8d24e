"""Networks, each split into `embed` and `classify`, and their input transforms.

`transforms`, `spec` and `trained` import no torch, since every saved model is opened through them.
"""
