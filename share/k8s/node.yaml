# The pod that `kubectl collect --node NODE` records from. The plugin sets nodeName and the image,
# and replaces the command with one that ends soon after it is no longer used.
# Its namespace must allow the Pod Security level "privileged", because of hostPID.
apiVersion: v1
kind: Pod
metadata:
  generateName: perfpipe-node-
  labels:
    app.kubernetes.io/name: perfpipe
spec:
  hostPID: true
  restartPolicy: Never
  terminationGracePeriodSeconds: 5
  automountServiceAccountToken: false
  enableServiceLinks: false
  tolerations:
    - operator: Exists
  containers:
    - name: perfpipe
      image: busybox:1.36
      imagePullPolicy: IfNotPresent
      command: [sleep, "3600"]
      securityContext:
        runAsUser: 0
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seccompProfile:
          type: RuntimeDefault
        # The runtime's default profile hides the maps of the node's own processes.
        appArmorProfile:
          type: Unconfined
        capabilities:
          drop: [ALL]
          add:
            - PERFMON # sample other processes and the kernel
            - SYS_PTRACE # read their maps and their root folders
            - DAC_READ_SEARCH # read binaries and JIT logs that only their owner may
            - SYSLOG # see the addresses of kernel symbols
            - SETUID # become a runtime's user, to switch its symbols on
            - SETGID
      volumeMounts:
        - name: work
          mountPath: /tmp
  volumes:
    - name: work
      emptyDir: {}
