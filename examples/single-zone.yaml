# Three control planes and two workers in Nuremberg, with ports 80 and 443 sent to the workers.
name: single
talos: { version: v1.13.9 }
kubernetes: { version: v1.36.3 }
regions:
  nuremberg:
    id: 1
    provider: hcloud
    location: nbg1
    zones:
      1:
        controlPlanes: { type: cpx22, count: 3 }
        workers:
          web: { type: cpx32, count: 2 }
        loadBalancer:
          services: [{ port: 80 }, { port: 443 }]
