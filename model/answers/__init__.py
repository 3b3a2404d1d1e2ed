"""What a caller gets: a conditional distribution, frames, and suggested rows."""
