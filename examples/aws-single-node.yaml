# One public control plane that also runs workloads. Its Elastic IP is the endpoint.
name: solo
talos: { version: v1.8.2 }
kubernetes: { version: v1.31.2 }
regions:
  ireland:
    id: 1
    provider: aws
    location: eu-west-1
    zones:
      1:
        public: true
        controlPlanes: { type: t3.medium, count: 1 }
