"""What the user says the code should do, and the checking of each call against it."""
