# One cluster over both clouds, with control planes in each.
name: both
talos: { version: v1.13.9 }
kubernetes: { version: v1.36.3 }
manifests: [manifests/hello.yaml]
regions:
  nuremberg:
    id: 1
    provider: hcloud
    location: nbg1
    zones:
      1:
        controlPlanes: { type: cpx22, count: 1 }
        workers:
          web: { type: cpx32, count: 1 }
      2:
        controlPlanes: { type: cpx22, count: 1 }
  frankfurt:
    id: 2
    provider: aws
    location: eu-central-1
    zones:
      1:
        controlPlanes: { type: t3.medium, count: 1 }
        workers:
          web: { type: t3.large, count: 1 }
