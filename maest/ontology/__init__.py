"""The vocabulary of the agents' messages, as pydantic models, and its KQML text form."""
