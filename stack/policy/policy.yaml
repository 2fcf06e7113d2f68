# The policy of the Compose stack. Save a change and it is in force; a broken file leaves the last good one in force.
# docs/policy.md is the reference, and policies/ has whole examples.

# Tools that are not listed pass if they fit the schema that the request offers. Change to `deny` once yours are listed.
unlisted: allow

# tools:
#   getOrder: { risk: read }
#   refundOrder:
#     risk: irreversible # waits for approval, unless a rule says otherwise
#     rules:
#       - allow: args.amount <= 50
#     spends: { usd: args.amount }

budgets:
  daily-calls: { unit: calls, per: tenant, limit: 100000, window: day }
  # daily-refunds: { unit: usd, per: tenant, limit: 1000, window: day }
