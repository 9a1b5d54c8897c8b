"""What running a change and its base shows."""
