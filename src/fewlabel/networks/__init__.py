"""Networks, each split into `embed` and `classify`, and the feeds that turn rows into their input.

`feeds`, `spec` and `trained` import no torch, since every saved model is opened through them.
"""
