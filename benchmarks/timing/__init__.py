"""The parts of `speed.py`, and the generators and timers that they share."""
