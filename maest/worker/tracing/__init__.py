"""Records what each test depends on.

A dependency has a key, such as `code:app.py:parse` or `env:HOME`. A fact is a key and the digest of
what it stood for, joined by a tab. A pass holds for as long as all of its facts do.
"""
