"""The only code that knows SPADE and XMPP."""
