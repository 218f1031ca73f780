"""Users' own data. Every decision about it is described, and one of `Choices` overrides it.

`files` reads a path into a `Raw`, and `arrays.assemble` makes that a `Dataset`.
"""
