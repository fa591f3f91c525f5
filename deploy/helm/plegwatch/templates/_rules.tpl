{{- /* The generated rules, with the user's changes and links. */}}
{{- define "plegwatch.rules" -}}
{{- $values := include "plegwatch.section" (list . "prometheusRule") | fromYaml -}}
{{- $changes := $values.alerts | default dict -}}
{{- $groups := list -}}
{{- $names := list -}}
{{- range (.Files.Get "files/rules.yaml" | fromYaml).groups -}}
  {{- $kept := list -}}
  {{- range $rule := .rules -}}
    {{- $enabled := true -}}
    {{- with $rule.alert -}}
      {{- $names = append $names . -}}
      {{- $change := get $changes . | default dict -}}
      {{- $enabled = dig "enabled" true $change -}}
      {{- $labels := $values.alertLabels -}}
      {{- /* What sends an alert to the node's owner must not send them a pod's own fault. */ -}}
      {{- if eq (get $rule.labels "owner") "workload" -}}
        {{- $change = $values.workloadAlerts | default dict -}}
        {{- $enabled = and $enabled (dig "enabled" true $change) -}}
        {{- $labels = dict -}}
      {{- end -}}
      {{- $_ := mergeOverwrite $rule.labels ($labels | default dict) ($change.labels | default dict) (pick $change "severity") -}}
      {{- with $values.runbookUrl -}}
        {{- $_ := set $rule.annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" .) (base $rule.annotations.runbook)) -}}
      {{- end -}}
      {{- with $values.grafanaUrl -}}
        {{- $_ := set $rule.annotations "dashboard_url" (print (trimSuffix "/" .) $rule.annotations.dashboard) -}}
      {{- end -}}
    {{- end -}}
    {{- if $enabled }}{{ $kept = append $kept $rule }}{{ end -}}
  {{- end -}}
  {{- if $kept }}{{ $groups = append $groups (set . "rules" $kept) }}{{ end -}}
{{- end -}}
{{- range $name, $_ := $changes -}}
  {{- if not (has $name $names) -}}
    {{- fail (printf "prometheusRule.alerts: there is no alert named %q. There are: %s" $name (uniq $names | sortAlpha | join ", ")) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "groups" $groups) -}}
{{- end }}
