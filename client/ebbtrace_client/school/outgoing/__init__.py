"""Every reply that leaves a school. An auditor can read it in this order:

1. `lot` and `release` pick the learners. `ebbtrace.federation.rounds` says what each adds to a
   round, and its `mechanism` clips that, sums it and adds the noise.
2. `trust` decides whose keys count as the other schools'.
3. `masking` hides the vector, and checks at each stage that those schools were told the same.
4. `gatekeeper` checks every request, and charges the ledger before the answer is sent.
5. `ledger` keeps the budget, and `ledger_file` keeps the ledger whole.

`school.node` then passes each reply to `ebbtrace.flower.supernode`, which signs and sends it.
"""
