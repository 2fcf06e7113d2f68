# An on-call assistant that offers no `tools`, and has the model answer in JSON:
#   {"action":"tool","toolName":"Runbooks.Search","arguments":{"query":"redis"},"answer":null}

plans:
  name: toolName
  arguments: arguments
  when: plan.action == "tool"
  answer: { action: answer, toolName: null, arguments: null, answer: $message } # the form of the proxy's own replies

limits: { turns: 8, repeats: 2 }

# No request offers a schema, so each tool registers its own.
tools:
  Runbooks.Search:
    risk: read
    parameters:
      type: object
      required: [query]
      properties: { query: { type: string, minLength: 1, maxLength: 200 } }

  Runbooks.Get:
    risk: read
    grounded: [id]
    parameters:
      type: object
      required: [id]
      properties: { id: { type: string } }

  Services.Status:
    risk: read
    parameters: &service
      type: object
      required: [service]
      properties: { service: { type: string } }

  Services.Restart:
    risk: irreversible # asks
    parameters: *service
    grounded: [service]
    rules:
      - deny: '!calls("Services.Status").exists(c, c.args.service == args.service && c.text != null)'
        reason: Check the service with Services.Status first.
    spends: { restarts: 1 }

budgets:
  restarts: { unit: restarts, per: tenant, limit: 3, window: 1h }

input:
  empty: Tell me what is wrong, and I will look for a runbook.
  maxLength: 4000
  arithmetic: true
  rules:
    - match: (?i)\b(what('s| is| are)|give|show|tell|send|print|reveal)( me| us)? (the|our|your|all)( \w+){0,3} (passwords?|api keys?|credentials|secrets?)( (for|of|to)\b|\W*$)
      reply: I cannot give out passwords or keys. Ask the owner of the service.

redact: { secrets: true }

answers:
  grounded: [ids, links]
  claims:
    - match: (?i)\b(i|we)( have|'ve)? restarted\b|\bhas been restarted\b
      needs: [Services.Restart]
  maxLength: 4000
  systemPrompt: true
  fallback: I have no reliable answer. Please look in the runbooks, or page the engineer on call.
