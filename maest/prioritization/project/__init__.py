"""The learning agents of one project: what they are told of it, and what they keep in `.maest/`."""
