"""The published datasets: where each comes from, and how its files are laid out."""
