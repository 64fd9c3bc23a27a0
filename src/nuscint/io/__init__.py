"""Files that nuscint reads and writes."""
