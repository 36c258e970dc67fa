apiVersion: apps/v1
kind: Deployment
metadata: { name: callgrade }
spec:
  selector: { matchLabels: { app: callgrade } }
  template:
    metadata: { labels: { app: callgrade } }
    spec:
      enableServiceLinks: false # they would set CALLGRADE_PORT and others, which are not settings
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: api
          image: callgrade-serve
          envFrom: [{ secretRef: { name: callgrade } }]
          env: # named, so that a pod refuses to start rather than keep calls on its scratch disk
            - name: CALLGRADE_DATABASE_URL
              valueFrom: { secretKeyRef: { name: callgrade, key: CALLGRADE_DATABASE_URL } }
            - name: CALLGRADE_STORAGE_URL
              valueFrom: { secretKeyRef: { name: callgrade, key: CALLGRADE_STORAGE_URL } }
          ports: [{ name: http, containerPort: 8000 }]
          # A migration runs before the server listens.
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, failureThreshold: 360 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, periodSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          lifecycle:
            preStop: { exec: { command: [sleep, "5"] } } # until the Service has let it go
          resources:
            requests: { cpu: "1", memory: 400Mi }
            limits: { cpu: "2", memory: 1Gi } # the thread count follows the CPU limit
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /data }, { name: tmp, mountPath: /tmp }]
      volumes: [{ name: data, emptyDir: {} }, { name: tmp, emptyDir: {} }]
---
apiVersion: v1
kind: Service
metadata: { name: callgrade }
spec:
  selector: { app: callgrade }
  ports: [{ name: http, port: 8000 }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: callgrade }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: callgrade }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
