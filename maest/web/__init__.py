"""The web page and its HTTP API: a user of a cluster, like any other."""
