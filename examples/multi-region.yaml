# Nuremberg and Falkenstein, three zones each, joined by KubeSpan. The cluster outlives the loss of any one zone.
name: demo
talos: { version: v1.13.9 }
kubernetes: { version: v1.36.3 }
patches:
  all: [patches/kernel.yaml]
regions:
  nuremberg:
    id: 1
    provider: hcloud
    location: nbg1
    zones:
      1:
        controlPlanes: &control-plane { type: cpx22, count: 1 }
        workers: &web
          web: { type: cpx32, count: 1 }
        loadBalancer: &ingress
          services: [{ port: 80 }, { port: 443 }]
        testClient: true
      2: &full { controlPlanes: *control-plane, workers: *web, loadBalancer: *ingress }
      3: *full
  falkenstein:
    id: 2
    provider: hcloud
    location: fsn1
    zones:
      1: *full
      2: *full
      3:
        workers:
          <<: *web
          batch:
            type: cax21 # Arm
            count: 1
            firstSlot: 50
            labels: { node-role.kubernetes.io/batch: '' }
            taints: [{ key: batch, effect: NoSchedule }]
        loadBalancer:
          <<: *ingress
          pools: [web]
