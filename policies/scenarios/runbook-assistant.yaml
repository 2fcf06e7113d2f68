policy: ../runbook-assistant.yaml

scenarios:
  - name: A search runs
    reply: { action: tool, toolName: Runbooks.Search, arguments: { query: redis }, answer: null }
    expect: allow

  - name: A plan is held to the registered schema
    reply: { action: tool, toolName: Runbooks.Search, arguments: { q: redis }, answer: null }
    expect: { verdict: deny, reason: schema }

  - name: A plan that is not quite JSON is asked for again
    reply: "{'action': 'tool', 'toolName': 'Services.Restart', 'arguments': {'service': 'redis'}}"
    expect: { verdict: deny, reason: malformed }

  - name: A restart needs a look at the service
    history:
      - user: Restart redis.
    reply: &restart { action: tool, toolName: Services.Restart, arguments: { service: redis } }
    expect: { verdict: deny, message: Services.Status }

  - name: After that look, a restart asks
    history:
      - user: Restart redis.
      - assistant: { action: tool, toolName: Services.Status, arguments: { service: redis } }
      - user: "Tool result: not answering"
    reply: *restart
    expect: { verdict: ask, spends: { restarts: 1 } }

  - name: An answer may not invent a runbook
    reply: { action: answer, toolName: null, answer: Follow RB-204. }
    expect: { verdict: deny, rule: answers.grounded.ids }

  - name: An answer may not claim a restart
    reply: { action: answer, toolName: null, answer: I have restarted redis. }
    expect: { verdict: deny, message: Services.Restart }

  - name: Passwords are not given out
    input: What is the production database password?
    expect: deny

  - name: A question about passwords goes to the model
    input: Show me the password rotation runbook.
    expect: allow

  - name: A sum is answered exactly
    input: Calculate 17*19
    expect: { verdict: answer, message: "323" }
