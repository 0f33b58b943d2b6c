# An autoscaling Ray cluster for zoo, which starts with no workers.
#
# NOT RUN: this file has never been applied to Kubernetes. Treat it as a starting point.
#
# It needs KubeRay 1.6 or later, a ReadWriteMany volume claim named zoo-data, and an image in which
# `pip install ".[cluster]"` was run. Replace YOUR_IMAGE, and give rayVersion as in that image.
#
#   kubectl apply -f examples/kuberay.yaml
#   kubectl port-forward service/zoo-head-svc 8265 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret zoo --template='{{.data.auth_token}}' | base64 -d)
#   RAY_API_SERVER_ADDRESS=http://127.0.0.1:8265 ray job submit -- \
#     zoo extract /data/slides --out /data/features --address auto --workers 8 \
#     --device cuda --cpus-per-worker 8
#
# Whoever has the token can run code on the cluster. It travels unencrypted, so keep the head's
# ports inside Kubernetes.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: zoo
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token  # the operator makes the secret `zoo`, and gives its token to every pod
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # the head runs the command itself, and no worker
    template:
      spec:
        containers:
          - name: head
            image: &image YOUR_IMAGE
            env: &env
              - {name: HF_HOME, value: /data/hub}  # one download of the encoder serves every pod
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
            resources:
              limits: {cpu: 4, memory: 16Gi}
            volumeMounts: &mounts
              - {name: data, mountPath: /data}
        volumes: &volumes
          - name: data
            persistentVolumeClaim: {claimName: zoo-data}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: *image
              env: *env
              resources:
                limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
              volumeMounts: *mounts
          volumes: *volumes
