"""What is predicted: choosing a target, the built-in ones, and the figures of any."""
