# A sweep every five minutes, with the image from the Dockerfile beside this file.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shelflife
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A policy that is held or fails makes the job fail. The next one comes soon enough.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: shelflife
              image: your-shelflife-image
              args: ["sweep", "--budget", "4m"]
              env:
                - name: DATABASE_URL
                  valueFrom:
                    secretKeyRef: { name: shelflife, key: database-url }
              resources:
                limits: { memory: 256Mi }
