mode: enforce # observe: record verdicts, block nothing; also per tenant and per rule
unlisted: deny # or hide (deny, and not shown to the model), ask, allow
models: ["qwen3:*"] # default: any local model; cloud models only by name

limits: # these are the defaults
  turns: 100 # tool turns per run; then the model is not called again
  repeats: 10 # same call, same result, so often in a row: the next is refused; also per tool
  reasks: 2

tools: # names or globs; an exact name wins
  getOrder:
    risk: read # required; read and reversible run by themselves, irreversible asks
    parameters: # the registered JSON Schema, or a file's path; the offered one must hold too
      type: object
      required: [orderId]
      properties: { orderId: { type: integer } }
    grounded: [orderId] # the value must come from the user, the system prompt or a tool result

  refundOrder:
    risk: irreversible
    let: # named CEL expressions, evaluated when used; also at the top level
      lookups: calls("getOrder").filter(c, c.args.orderId == args.orderId)
      earlier: calls("refundOrder").filter(c, c.args.orderId == args.orderId)
      total: args.amount + sum(earlier.map(c, c.args.amount))
    rules: # the strictest match wins; with no match, the risk decides
      - deny: size(lookups) == 0 || total > last(lookups).result.total
        reason: Look the order up first, and refund no more than it cost.
      - allow: total <= 50
    spends: { usd: args.amount, refunds: 1 }
    release: text.startsWith("Error. Not sent") # a result that proves nothing ran gives the spend back

  readWebPage: { risk: read, untrusted: true } # once dispatched, the session is tainted

  sendEmail:
    risk: irreversible
    rules:
      - hold: args.to.all(a, a.matches("^[a-z.]+@example[.]com$"))
        for: 20s
    spends: { recipients: size(args.to) }

  deleteFile:
    risk: reversible
    paths: { path: /srv/project/tmp } # argument: its root, or { roots, except, base, outside: ask }

  deleteRows:
    risk: reversible
    preview: { url: "http://127.0.0.1:9100/count", timeout: 2s } # its JSON answer is `effect`
    rules:
      - ask: effect.rows > 100
    spends: { rows: effect.rows }

budgets: # per: run, session or tenant
  daily-refunds: { unit: usd, per: tenant, limit: 1000, window: day }
  refund-rate: { unit: refunds, per: tenant, limit: 10, window: 1h }
  run-mail: { unit: recipients, per: run, limit: 20 }
  session-rows: { unit: rows, per: session, limit: 5000 }
  tokens: { unit: tokens, per: tenant, limit: 2000000, window: day }

approvals: { wait: 2m } # how long a request waits; `notify` takes a webhook URL

tenants:
  acme:
    key: ${ACME_KEY}
    budgets: { daily-refunds: 5000 }
    tools: [getOrder, refundOrder] # default: all; likewise `models`, and `vars` for rules
