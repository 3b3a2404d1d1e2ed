"""How wide an answer is: the noise, and what the pairs leave unknown."""
