// What people do to a cluster's resources in a cloud's console. Each act gives its story and a way to undo it.
import { CreateTagsCommand, EC2Client } from '@aws-sdk/client-ec2';

const NO_UNDO = () => undefined;

function onHetzner({ sandbox: { hcloud } }, pick) {
  const any = (kind) => ({ kind, ...pick(hcloud.list(kind)) });
  return {
    unlabel() {
      const kind = pick(['networks', 'networks', 'servers', 'load_balancers', 'firewalls', 'primary_ips']);
      const { id, name, labels } = any(kind);
      hcloud.removeLabels(kind, name);
      const undo = () => {
        const now = hcloud.list(kind).find((resource) => resource.id === id);
        if (now) hcloud.byHand('PUT', `/${kind}/${id}`, { labels: { ...labels, ...now.labels } });
      };
      return { story: `unlabel ${kind} ${name}`, undo };
    },
    protect() {
      const kind = pick(['servers', 'servers', 'load_balancers', 'networks', 'primary_ips']);
      const { id, name } = any(kind);
      hcloud.setProtection(kind, name);
      return {
        story: `protect ${kind} ${name}`,
        protects: { id, name },
        undo: () => hcloud.setProtection(kind, name, false),
      };
    },
    deletePlumbing() {
      const { kind, id, name } = any(pick(['load_balancers', 'networks']));
      hcloud.byHand('DELETE', `/${kind}/${id}`);
      return { story: `delete ${kind} ${name}`, undo: NO_UNDO };
    },
    servers: () => hcloud.list('servers').map(({ id, name }) => ({ id, name })),
    edges: () =>
      hcloud.list('load_balancers').flatMap(({ id, services }) => services.map((it) => `${id}:${it.listen_port}`)),
  };
}

function onAws({ sandbox: { aws, env } }, pick) {
  const any = async (kind) => pick(await aws.resources(kind));
  const credentials = { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY };
  return {
    async unlabel() {
      const { kind, id, region, tags } = await any(
        pick(['vpc', 'vpc', 'instance', 'subnet', 'security-group', 'elastic-ip']),
      );
      await aws.removeTags(kind, id);
      async function undo() {
        const now = (await aws.resources(kind)).find((resource) => resource.id === id);
        if (!now) return;
        const ec2 = new EC2Client({ endpoint: aws.url, region, credentials });
        const Tags = Object.entries({ ...tags, ...now.tags }).map(([Key, Value]) => ({ Key, Value }));
        await ec2.send(new CreateTagsCommand({ Resources: [id], Tags })).finally(() => ec2.destroy());
      }
      return { story: `untag ${kind} ${tags.Name}`, undo };
    },
    async protect() {
      const { kind, id, tags } = await any(pick(['instance', 'instance', 'load-balancer']));
      await aws.setProtection(kind, id);
      const protects = { id, name: tags.Name };
      return { story: `protect ${kind} ${tags.Name}`, protects, undo: () => aws.setProtection(kind, id, false) };
    },
    async deletePlumbing() {
      const { id, tags } = (await aws.resources('instance')).find((instance) => instance.tags.Name.endsWith('router'));
      await aws.terminate(id);
      return { story: `terminate ${tags.Name}`, undo: NO_UNDO };
    },
    servers: async () => (await aws.resources('instance')).map(({ id, tags }) => ({ id, name: tags.Name })),
    edges: async () => (await aws.resources('target-group')).map(({ id }) => id),
  };
}

export const consoleOf = (provider, rig, pick) => (provider === 'aws' ? onAws : onHetzner)(rig, pick);
