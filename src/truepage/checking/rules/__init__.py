"""Checks a page by an operator's rule, which names one API call and the facts that its values are compared with.

`probe` makes the call, `comparators` compares a value with a fact, and `decision` turns the comparisons into findings.
`call_failures` and `disputes` follow a page whose call fails, or whose render still disagrees. `guard` switches off a
field whose mapping proves to be wrong.
"""
