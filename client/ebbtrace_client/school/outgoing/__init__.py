"""All that leaves a school. An auditor can read it in this order:

1. `release` picks the learners, clips each one's part, sums the parts and adds the noise.
2. `app` answers a request with that one vector.
3. `gatekeeper` checks every request, masks the vector, and charges the ledger before it is sent.
4. `ledger` keeps the budget, and `ledger_file` keeps the ledger whole.
"""
