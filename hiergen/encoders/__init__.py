"""Pretrained sentence encoders: finding one, running it, and remembering what it gave. No row leaves the machine."""
