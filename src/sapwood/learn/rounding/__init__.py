"""Moving a grown tree's cut-offs to numbers and dates that a person would choose.

- `cuts` weighs each round cut-off against what it costs the fit. Start here.
- `candidates` lists the round numbers and dates beside a cut-off.
"""
