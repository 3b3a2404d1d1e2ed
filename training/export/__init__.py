"""What a method hands over, and the model file that is made of it."""
