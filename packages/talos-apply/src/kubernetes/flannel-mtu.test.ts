import { expect, test } from '@jest/globals';
import { mtuChange } from './flannel-mtu.js';

const netConf = (MTU) => ({ Network: '10.32.0.0/12', Backend: { Type: 'vxlan', ...(MTU && { MTU }) } });
const liveOf = (manager, MTU) => ({
  kind: 'ConfigMap',
  metadata: {
    name: 'kube-flannel-cfg',
    namespace: 'kube-system',
    managedFields: [{ manager, fieldsV1: { 'f:data': { 'f:net-conf.json': {} } } }],
  },
  data: { 'net-conf.json': JSON.stringify(netConf(MTU)) },
});
const NONE = undefined;

test.each([
  ['Talos has set none', liveOf('talos'), NONE, 1370, netConf(1370)],
  ['talosctl has taken ours out', liveOf('talosctl'), NONE, 1370, netConf(1370)],
  ["KubeSpan's MTU has changed", liveOf('taloskit-mtu', 1370), NONE, 1300, netConf(1300)],
  ['KubeSpan has been turned off', liveOf('taloskit-mtu', 1370), NONE, NONE, netConf()],
  ["Talos 1.14 has been given another than KubeSpan's", liveOf('taloskit-mtu', 1370), 1300, 1370, netConf(1300)],
  ['Talos 1.14 sets the same', liveOf('taloskit-mtu', 1370), 1370, 1370, NONE],
  ['Talos 1.14 has always set it', liveOf('talos', 1370), 1300, 1370, NONE],
  ['KubeSpan was never on', liveOf('talos'), NONE, NONE, NONE],
  ['a person has edited it', liveOf('kubectl-edit'), NONE, 1370, NONE],
])("Flannel's configuration when %s", (_, live, ofTalos, mtu, wanted) => {
  expect(mtuChange(live, { ofTalos: netConf(ofTalos), mtu })?.netConf).toEqual(wanted);
});
