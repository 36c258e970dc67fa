apiVersion: batch/v1
kind: CronJob
metadata: { name: callgrade-retrain }
spec:
  schedule: 0 3 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: { runAsNonRoot: true }
          containers:
            - name: retrain
              image: callgrade-train
              args: [retrain]
              envFrom: [{ secretRef: { name: callgrade } }]
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { cpu: "2", memory: 6Gi }
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: { drop: [ALL] }
