groups:
  - name: driftsafe
    rules:
      - alert: DriftsafeWorkspaceStalled
        expr: max by (namespace, workspace) (driftsafe_workspace_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workspace }} is paused and needs a person."
          description: "Run: kubectl driftsafe status -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeStateAtRisk
        expr: max by (namespace, workspace, class) (driftsafe_workspace_findings{class=~"StateNotSaved|StateLost"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workspace }} reports {{ $labels.class }}. Do not delete its runner."
          description: "Run: kubectl driftsafe status -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeWorkspaceNotReady
        # A paused workspace and a waiting plan have alerts of their own.
        expr: |
          max by (namespace, workspace) (driftsafe_workspace_ready) == 0
            unless on (namespace, workspace) driftsafe_workspace_stalled == 1
            unless on (namespace, workspace) driftsafe_workspace_awaiting_approval == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workspace }} has been working or waiting for two hours."
          description: "Run: kubectl driftsafe status -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeWorkspaceDrifted
        expr: max by (namespace, workspace) (driftsafe_workspace_drifted) == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workspace }} differs from its code."
          description: "Run: kubectl driftsafe plan -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeApprovalWaiting
        expr: max by (namespace, workspace) (driftsafe_workspace_awaiting_approval) == 1
        for: 4h
        labels: {severity: info}
        annotations:
          summary: "A plan of {{ $labels.namespace }}/{{ $labels.workspace }} has waited for four hours."
          description: "Run: kubectl driftsafe approve -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeCheckOverdue
        expr: time() - (max by (namespace, workspace) (driftsafe_workspace_last_good_check_timestamp_seconds) > 0) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workspace }} has had no good drift check for over a day."
          description: "Run: kubectl driftsafe status -n {{ $labels.namespace }} {{ $labels.workspace }}"
      - alert: DriftsafeQueueBacklog
        expr: max(driftsafe_runs_queued) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Runs have been queueing for half an hour."
          description: "Raise runs.max or runs.maxPerNamespace in the chart, or lengthen drift intervals."
      - alert: DriftsafeManagerAbsent
        expr: absent(driftsafe_runs_active)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No driftsafe manager is reporting metrics."
          description: "Run: kubectl driftsafe doctor"
