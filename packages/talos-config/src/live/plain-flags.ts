// Flags of etcd and the Kubernetes components that are known to take no secret, whatever their names suggest.

const NAMES = new Set(
  `admission-control-config-file advertise-address allocate-node-cidrs anonymous-auth api-audiences audit-log-format
  audit-log-mode audit-log-path audit-policy-file authentication-config authentication-token-webhook authorization-mode
  authorization-always-allow-paths auto-compaction-mode auto-compaction-retention bind-address cloud-provider
  cluster-cidr cluster-dns cluster-domain controllers cpu-manager-policy election-timeout enable-bootstrap-token-auth
  feature-gates heartbeat-interval hostname-override iface iface-can-reach iface-regex ipvs-scheduler kube-reserved
  listen-metrics-urls log-level logging-format max-request-bytes metrics metrics-bind-address node-ip node-labels
  nodeport-addresses oidc-client-id oidc-groups-claim oidc-groups-prefix oidc-issuer-url oidc-signing-algs
  oidc-username-claim oidc-username-prefix proxy-mode quota-backend-bytes register-with-taints runtime-config
  service-account-issuer service-account-jwks-uri service-cluster-ip-range service-node-port-range snapshot-count
  system-reserved tls-cipher-suites tls-min-version topology-manager-policy`.split(/\s+/),
);

const FAMILIES =
  /^(eviction|leader-elect|(en|dis)able-admission)-|-(bytes|count|threshold|timeout|interval|period|duration|ttl|seconds|qps|burst|inflight|maxsize|chance)$/;

export const isPlainFlag = (name: string) => NAMES.has(name) || FAMILIES.test(name);
