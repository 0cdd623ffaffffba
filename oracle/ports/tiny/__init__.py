"""The parts of the tinygrad port."""
