# One shard of a run for each pod. Give it an image with `lockstep` on its PATH, and a claim that all
# pods can write to. A pod that is evicted resumes its shard. Afterwards, in any pod with the claim:
#
#   lockstep merge /runs/night/shards/* --out /runs/night; lockstep report /runs/night
apiVersion: batch/v1
kind: Job
metadata:
  name: lockstep
spec:
  completionMode: Indexed
  completions: &shards 8
  parallelism: *shards
  backoffLimit: 16
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: fuzz
          image: lockstep
          env:
            # The same as `completions`, which Kubernetes does not pass on.
            - name: JOB_COMPLETIONS
              value: "8"
          # A finding must not fail the pod, and an eviction must not complete it.
          command:
            - bash
            - -c
            - |
              lockstep fuzz --time 8h --jobs 4 --memory 2G --out "/runs/night/shards/$JOB_COMPLETION_INDEX" &
              trap 'kill $!; wait; exit 143' TERM
              wait $! || test $? = 1
          resources:
            requests: { cpu: "4", memory: 10Gi }
            limits: { memory: 10Gi }
          volumeMounts:
            - { name: runs, mountPath: /runs }
      volumes:
        - name: runs
          persistentVolumeClaim: { claimName: lockstep-runs }
