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

{{- /*
Takes the root context and the name of a section of the values, and gives that section with its defaults.
`helm upgrade --reuse-values` does not read this chart's values.yaml, so whatever is newer than the installed chart is missing.
*/}}
{{- define "plegwatch.section" -}}
{{- $section := get ((first .).Files.Get "files/defaults.yaml" | fromYaml) (last .) -}}
{{- range $key, $value := get (first .).Values (last .) | default dict -}}
{{- $_ := set $section $key $value -}}
{{- end -}}
{{- toYaml $section -}}
{{- end }}

{{- /* The name of the reader's account and roles. Empty where reading is off. */}}
{{- define "plegwatch.reader" -}}
{{- if (include "plegwatch.section" (list . "reader") | fromYaml).enabled }}{{ include "plegwatch.name" . }}-reader{{ end -}}
{{- end }}

{{- /*
Not empty if the release has its namespace to itself. RBAC cannot limit `pods/proxy` to some of a namespace's pods.
What runs there today says nothing of tomorrow, so this goes by the name, or by the user's word.
*/}}
{{- define "plegwatch.ownNamespace" -}}
{{- $claimed := (include "plegwatch.section" (list . "reader") | fromYaml).ownNamespace -}}
{{- if not (regexMatch "^(default|openshift|kube-.*)$" .Release.Namespace) -}}
{{- if or $claimed (contains "plegwatch" .Release.Namespace) }}true{{ end -}}
{{- else if $claimed -}}
{{- fail (printf "reader.ownNamespace: %s is shared with the cluster. Install into a namespace named plegwatch (docs/install.md)" .Release.Namespace) -}}
{{- end -}}
{{- end }}

{{- /* Not empty if the cluster serves ValidatingAdmissionPolicy v1. */}}
{{- define "plegwatch.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end }}

{{- /*
The user's affinity, less the nodes that run no DaemonSet: a pod would stay Pending there, and block each rollout.
A node has to match only one of the terms, so each of them excludes those.
*/}}
{{- define "plegwatch.affinity" -}}
{{- $realNodes := list
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- $ofNodes := $affinity.nodeAffinity | default dict -}}
{{- $terms := ($ofNodes.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms -}}
{{- range $terms -}}
{{- /* An empty term matches no node, and has to stay so. */ -}}
{{- if or .matchExpressions .matchFields -}}
{{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $realNodes) -}}
{{- end -}}
{{- end -}}
{{- $terms = $terms | default (list (dict "matchExpressions" $realNodes)) -}}
{{- $_ := set $ofNodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) -}}
{{- set $affinity "nodeAffinity" $ofNodes | toYaml -}}
{{- end }}
