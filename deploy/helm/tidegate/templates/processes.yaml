{{- range $role := list "scheduler" "worker" "api" }}
{{- $own := index $.Values $role }}
{{- $this := dict "root" $ "role" $role }}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty $own.tlsSecret)) }}
{{- $annotations := $.Values.podAnnotations }}
{{- if ne (toString $own.replicas) "0" }}
{{- with $own.oidc }}
{{- /* The file is read at the start, so a change of it must replace the pods. */}}
{{- $annotations = merge (dict "tidegate.io/oidc" (toJson . | sha256sum)) (default dict $annotations) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidegate.metadata" $this | nindent 2 }}
data:
  oidc.json: {{ toPrettyJson . | quote }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tidegate.metadata" $this | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tidegate.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Redis or NATS is away no scheduler or worker is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tidegate.selector" $this | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tidegate.metadata" $this | nindent 2 }}
spec:
  {{- with $own.replicas }}
  replicas: {{ . }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "tidegate.selector" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tidegate.selector" $this | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: {{ include "tidegate.name" $this }}
      automountServiceAccountToken: {{ eq $role "worker" }}
      # Tidegate reads its flags from TIDEGATE_ variables, which a Service's name could set.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "tidegate.selector" $this | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tidegate
          image: {{ required "image is missing: build deploy/Dockerfile, push it, and set image to its name and tag" $.Values.image | quote }}
          args:
            - serve
            - --role={{ $role }}
            - --listen=:7070
            - --connect-timeout=1m
            {{- if eq $role "worker" }}
            - {{ print "--pool=" $own.pool | quote }}
            - --concurrency={{ $own.concurrency }}
            {{- end }}
            {{- if $own.notifySecret }}
            - --notify=/etc/tidegate/notify/notify.yaml
            {{- end }}
            {{- if $own.oidc }}
            - --oidc=/etc/tidegate/oidc/oidc.json
            {{- end }}
            {{- if $own.tlsSecret }}
            - --tls-cert=/etc/tidegate/tls/tls.crt
            - --tls-key=/etc/tidegate/tls/tls.key
            {{- end }}
            {{- range $own.args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range $server := list "redis" "nats" }}
            {{- $source := index $own $server | default (index $.Values $server) }}
            - name: TIDEGATE_{{ upper $server }}
              valueFrom:
                secretKeyRef: {name: {{ quote $source.secret }}, key: {{ quote $source.key }}}
            {{- end }}
            {{- range $own.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7070}
          # Nothing is answered until Redis and NATS have been reached, which may take a minute each.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 70
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          # A fault of Redis or NATS would take every API pod out of the Service, just when doctor and aborts are needed.
          readinessProbe:
            httpGet: {path: {{ ternary "/healthz" "/readyz" (eq $role "api") }}, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $own.notifySecret }}
            - {name: notify, mountPath: /etc/tidegate/notify, readOnly: true}
            {{- end }}
            {{- if $own.tlsSecret }}
            - {name: tls, mountPath: /etc/tidegate/tls, readOnly: true}
            {{- end }}
            {{- if $own.oidc }}
            - {name: oidc, mountPath: /etc/tidegate/oidc, readOnly: true}
            {{- end }}
            {{- range $own.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $own.notifySecret }}
        - {name: notify, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $own.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if $own.oidc }}
        - {name: oidc, configMap: {name: {{ include "tidegate.name" $this }}}}
        {{- end }}
        {{- range $own.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
