# The image has `dibs` and backup.sh. The secret `dibs` has DIBS_URL and DIBS_API_KEY.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "0 3 * * *"
  timeZone: UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A replacement pod runs the command only if --retries leaves the window a try.
      backoffLimit: 3
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: registry.example.com/backup:1
              command: [dibs, run, backup, --cron, "0 3 * * *", --tz, UTC, --retries, "1", --wait]
              args: ["--", ./backup.sh]
              envFrom:
                - secretRef: {name: dibs}
