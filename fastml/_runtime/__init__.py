"""What any part may need of the machine: files, memory, progress, settings and extras."""
