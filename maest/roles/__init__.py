"""One agent role a file. A role turns a message into a call on an engine."""
