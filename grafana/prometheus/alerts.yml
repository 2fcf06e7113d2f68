# Counters are per replica and are summed. The budget and approval gauges are the same on every replica: take one.
groups:
  - name: tollcall
    rules:
      - alert: TollcallBudgetNearlySpent
        expr: |
          max by (tenant, budget, unit) (tollcall_budget_used)
            / (max by (tenant, budget, unit) (tollcall_budget_limit) > 0) >= 0.9
        labels: { severity: warning }
        annotations:
          summary: Tenant {{ $labels.tenant }} has used {{ $value | humanizePercentage }} of the budget {{ $labels.budget }}.
          description: See what spent it with `tollcall log`, or raise it with `tollcall budget set`.

      # A counter first appears with its first events already in it, and increase() misses those. The first term counts
      # them, provided that the replica was scraped five minutes ago or has started since.
      - record: tenant:tollcall_refusals:increase5m
        expr: |
          sum by (tenant) (
            (
              (tollcall_tool_calls_total{verdict="deny"} unless tollcall_tool_calls_total offset 5m)
                and on (job, instance)
              (tollcall_process_start_time_seconds offset 5m or tollcall_process_start_time_seconds > time() - 300)
            )
            or increase(tollcall_tool_calls_total{verdict="deny"}[5m])
          )

      - alert: TollcallRefusalSpike
        expr: |
          tenant:tollcall_refusals:increase5m >= 10
            unless
          tenant:tollcall_refusals:increase5m
            <= 3 * sum by (tenant) (increase(tollcall_tool_calls_total{verdict="deny"}[1h] offset 5m)) / 12
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Tenant {{ $labels.tenant }} had {{ $value | printf "%.0f" }} calls refused in five minutes.
          description: That is over three times the rate of the hour before. `tollcall log` gives the reasons.

      - alert: TollcallApprovalWaiting
        expr: max by (tenant) (tollcall_approval_oldest_seconds) > 60
        labels: { severity: warning }
        annotations:
          summary: A call of tenant {{ $labels.tenant }} has waited {{ $value | humanizeDuration }} for approval.
          description: Approve or decline it in the console. Unanswered, it is not dispatched.

      - alert: TollcallOllamaDown
        expr: tollcall_upstream_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Replica {{ $labels.instance }} cannot reach Ollama.
          description: Its requests fail with 502. `tollcall doctor` checks the upstream.

      - alert: TollcallStoreDown
        expr: tollcall_store_up == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: Replica {{ $labels.instance }} cannot reach the store.
          description: Nothing that needs the store is dispatched until it answers again.

      - alert: TollcallPolicyReloadFailed
        expr: tollcall_policy_ok == 0
        for: 30s
        labels: { severity: warning }
        annotations:
          summary: Replica {{ $labels.instance }} could not load the changed policy.
          description: The last good policy is in force, and a restart would fail. `tollcall check` names the line.

      - alert: TollcallDown
        expr: up{job="tollcall"} == 0 or absent(up{job="tollcall"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape {{ or $labels.instance "any replica" }}.
          description: The other alerts cannot fire for a replica that is not scraped.
