# A control plane in each of three private zones, over two AWS regions.
name: wide
talos: { version: v1.13.9 }
kubernetes: { version: v1.36.3 }
regions:
  frankfurt:
    id: 1
    provider: aws
    location: eu-central-1
    zones:
      1:
        controlPlanes: { type: t3.medium, count: 1 }
        workers:
          web: { type: t3.large, count: 1 }
        loadBalancer:
          services: [{ port: 443, targetPort: 30443 }]
      2:
        controlPlanes: { type: t3.medium, count: 1 }
  ireland:
    id: 2
    provider: aws
    location: eu-west-1
    zones:
      1:
        controlPlanes: { type: t3.medium, count: 1 }
        workers:
          arm: { type: t4g.large, count: 1 }
