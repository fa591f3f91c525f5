{{- define "plegwatch.name" -}}
{{- ternary .Release.Name (printf "%s-plegwatch" .Release.Name) (contains "plegwatch" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "plegwatch.selector" -}}
app.kubernetes.io/name: plegwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Takes the root context and extra labels, which cannot replace those of the selector. */}}
{{- define "plegwatch.labels" -}}
{{- $root := first . -}}
{{- $version := dict "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- merge (include "plegwatch.selector" $root | fromYaml) (last .) $version | toYaml -}}
{{- end }}

{{- define "plegwatch.image" -}}
{{- $missing := "set image.repository: no image is published, so build one with `cargo xtask image` (docs/install.md)" -}}
{{- required $missing .Values.image.repository -}}
{{- with .Values.image.digest }}@{{ . }}{{ else }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end }}
