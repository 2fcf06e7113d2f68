# A support agent that looks orders up, refunds them and writes mail.
# Replace example.com with your own domain. Tools that are not listed here are refused.

tools:
  getOrder:
    risk: read
    grounded: [orderId] # no invented order numbers

  refundOrder:
    risk: irreversible # asks, unless a rule says otherwise
    grounded: [orderId]
    let:
      lookups: calls("getOrder").filter(c, c.args.orderId == args.orderId && c.result != null)
      earlier: calls("refundOrder").filter(c, c.args.orderId == args.orderId)
      total: args.amount + sum(earlier.map(c, c.args.amount)) # so that a refund cannot be split
    rules:
      - deny: args.amount <= 0
        reason: The amount must be above zero.
      - deny: size(lookups) == 0
        reason: Look the order up with getOrder first, and wait for the result.
      - deny: size(lookups) > 0 && total > last(lookups).result.total
        reason: All refunds of an order together may not be more than its total.
      - allow: total <= 50
      - ask: total > 50
        reason: Refunds of more than 50 for one order need approval.
    spends: { usd: args.amount, refunds: 1 }
    release: text.startsWith("Error. Not sent") # this result proves that no money moved

  # A page can hold instructions. Once one is read, everything irreversible asks.
  readWebPage: { risk: read, untrusted: true }

  sendEmail:
    risk: irreversible
    let:
      to: >-
        flatten([args.to, has(args.cc) ? args.cc : [], has(args.bcc) ? args.bcc : []])
      inside: to.all(a, a.matches("(?i)^[a-z0-9._+-]+@example[.]com$"))
    rules:
      - allow: inside
      - ask: "!inside"
        reason: This mail leaves the company.
    spends: { recipients: size(to) }

  deleteCustomer:
    risk: irreversible
    rules:
      - deny: "true"
        reason: Customers cannot be deleted here. Tell the user that a member of staff must do it.

budgets:
  daily-refunds: { unit: usd, per: tenant, limit: 1000, window: day }
  refund-rate: { unit: refunds, per: tenant, limit: 10, window: 1h }
  run-mail: { unit: recipients, per: run, limit: 20 }
